/* A command line, a word a line. The words also serve as variables, a shell-like line and "soft".
 */
#include "run/plan/plan.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct buffer text = {0};
    struct words words = {0};
    buffer_append(&text, bytes, size);
    words_split(&words, buffer_text(&text), "\n");

    /* These two options would have it read whatever file follows them. */
    if (words.count && !strstr(text.data, "app") && !strstr(text.data, "configfile")) {
        struct options options;
        free(options_parse(words.items, words.items, &options));
        options_free(&options);
        if (plan_soft_count(words.items[0], 5, 9) > 9)
            abort();
    }
    free(text_split_command(text.data, &words));
    words_free(&words);
    buffer_free(&text);
    return 0;
}
