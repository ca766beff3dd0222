"""What can be known of a server every second, at no cost to it. One file a signal."""
