// Searches an ELF symbol table. libtorch_cpu's has half a million entries, too many for Python.

#include <elf.h>
#include <stdint.h>
#include <string.h>

// Mirrored by `_Table` in hangdog/capture/symbols.py, which checks it against the file's size.
struct table {
    const Elf64_Sym *symbols;
    uint64_t count;
    const char *strings;
    uint64_t strings_size;
};

// Mirrored by `_Match`.
struct match {
    const char *name;
    uint64_t start;
    uint64_t size;
    uint64_t is_local;
};

static const char *name_of(const struct table *table, const Elf64_Sym *symbol) {
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= table->strings_size) return NULL;
    const char *name = table->strings + symbol->st_name;
    return *name && memchr(name, 0, table->strings_size - symbol->st_name) ? name : NULL;
}

static struct match match_of(const char *name, const Elf64_Sym *symbol) {
    int is_local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    return (struct match){name, symbol->st_value, symbol->st_size, is_local};
}

// The tightest symbol wins. Among aliases, the one that a programmer would have typed does.
static int is_better(const struct match *new, const struct match *old) {
    if (!old->name) return 1;
    if (new->size != old->size) return new->size < old->size;
    if (new->is_local != old->is_local) return old->is_local;
    size_t new_prefix = strspn(new->name, "_"), old_prefix = strspn(old->name, "_");
    if (new_prefix != old_prefix) return new_prefix < old_prefix;
    return strcspn(new->name, "@") < strcspn(old->name, "@");
}

static uint64_t first_at_or_above(const uint64_t *values, uint64_t count, uint64_t value) {
    const uint64_t *low = values;
    // Without a branch: the table is in no order, so one would be mispredicted half the time.
    for (; count > 1; count -= count / 2) low += (low[count / 2 - 1] < value) * (count / 2);
    return low - values + (*low < value);
}

// Improves matches[i] with each function that covers addresses[i]. The addresses ascend.
void hangdog_cover(const struct table *table, const uint64_t *addresses, uint64_t count,
                   struct match *matches) {
    for (const Elf64_Sym *s = table->symbols; s < table->symbols + table->count; s++) {
        if (s->st_value > addresses[count - 1]) continue;
        if (s->st_value + s->st_size <= addresses[0]) continue;
        int type = ELF64_ST_TYPE(s->st_info);
        if (type != STT_FUNC && type != STT_NOTYPE) continue;
        uint64_t i = first_at_or_above(addresses, count, s->st_value);
        for (; i < count && addresses[i] - s->st_value < s->st_size; i++) {
            struct match new = match_of(name_of(table, s), s);
            if (new.name && is_better(&new, &matches[i])) matches[i] = new;
        }
    }
}

// Fills `match` with the symbol of that name, in any version, and says whether there is one.
int hangdog_find(const struct table *table, const char *wanted, struct match *match) {
    size_t length = strlen(wanted);
    for (const Elf64_Sym *s = table->symbols; s < table->symbols + table->count; s++) {
        const char *name = name_of(table, s);
        if (name && !strncmp(name, wanted, length) && (!name[length] || name[length] == '@')) {
            *match = match_of(name, s);
            return 1;
        }
    }
    return 0;
}
