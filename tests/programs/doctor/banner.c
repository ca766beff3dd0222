/* Stands for a vendor's library that holds its version as text. */
const char banner[] = BANNER;
