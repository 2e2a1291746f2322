#include "diagnosis.h"

#include "../printable.h"

#include <inttypes.h>
#include <stdio.h>

void say(struct sentences *sentences, const char *format, ...)
{
    if (sentences->count == GS_COUNT(sentences->text))
        return;
    char *text = sentences->text[sentences->count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof *sentences->text, format, arguments);
    va_end(arguments);
    make_printable(text);
}

int percent_held(const struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    const struct card *card = inventory_card(&diagnosis->process->inventory, memory->device);
    uint64_t total = memory->total ? memory->total : card ? card->total : 0;
    if (!total || !diagnosis->failure->has_used)
        return -1;
    return (int)(100.0 * (double)gs_min(memory->used, total) / (double)total);
}

static void list_rescues(struct sentences *rescued, const struct story *story)
{
    for (size_t i = 0; i < GS_COUNT(story->rescues) && story->rescues[i].count; i++) {
        struct gs_text text = GS_TEXT(600);
        record_describe(&story->rescues[i].first, &text);
        if (story->rescues[i].count > 1)
            gs_text_add(&text, "; and %" PRIu64 " more of this kind", story->rescues[i].count - 1);
        say(rescued, "%s.", text.data);
    }
    if (story->spilled)
        say(rescued, "A process had up to %s spilled to host memory.",
            gs_readable_size(story->spilled).text);
    if (story->recoveries)
        say(rescued, "The program or a library recovered from %" PRIu64 " failed call%s.",
            story->recoveries, story->recoveries == 1 ? "" : "s");
}

void diagnose(struct diagnosis *diagnosis, struct story *story)
{
    story_sort(story);
    *diagnosis = (struct diagnosis){.cause = CAUSE_none};
    diagnosis->failure = story->processes ? process_first_failure(story->processes) : NULL;
    if (diagnosis->failure) {
        diagnosis->process = story->processes;
        diagnosis->cause = cause_of(diagnosis->process, diagnosis->failure);
    }
    gather_evidence(diagnosis, story);
    give_advice(diagnosis);
    list_rescues(&diagnosis->rescued, story);
}
