/* The page has no script and loads nothing, and its policy forbids both. */
#include "report.h"

#include <inttypes.h>
#include <string.h>

#define MOST_PROCESSES_SHOWN 8

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'\">\n<style>\n"
    ":root { color-scheme: light dark; --paper: #fff; --ink: #1b2028; --faint: #565f6c;\n"
    "  --rule: #d8dde4; --panel: #f3f5f8; --used: #1c62b9; --failure: #bd2020;\n"
    "  --rescue: #14733a; --bound: #8f5400 }\n"
    "@media (prefers-color-scheme: dark) { :root { --paper: #14171c; --ink: #e7eaee;\n"
    "  --faint: #a2abb8; --rule: #343b45; --panel: #20252d; --used: #6fb1ff;\n"
    "  --failure: #ff8078; --rescue: #5fd38a; --bound: #efb552 } }\n"
    "body { margin: 2rem auto; padding: 0 1rem; max-width: 60rem; background: var(--paper);\n"
    "  color: var(--ink); font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }\n"
    "h1 { margin: .2rem 0 1rem; font-size: 1.6rem; line-height: 1.25 }\n"
    "h2 { margin: 1.3rem 0 .3rem; font-size: 1.05rem }\n"
    "ul { margin: 0; padding-left: 1.2rem }\n"
    "code { padding: .1rem .35rem; border-radius: 4px; background: var(--panel); font-size: .9em "
    "}\n"
    "header p, footer, figcaption, th, .note { margin: 0; color: var(--faint); font-size: .9rem }\n"
    "footer { margin-top: 1.5rem }\n"
    "figure { margin: .5rem 0; overflow-x: auto }\n"
    "svg { display: block; width: 100%; min-width: 40rem }\n"
    "svg text { fill: var(--faint); font-size: 13px }\n"
    ".grid { stroke: var(--rule) }\n"
    ".used { stroke: var(--used); stroke-width: 2; fill: none; stroke-linejoin: round }\n"
    ".area { fill: var(--used); opacity: .16 }\n"
    ".reserve { fill: var(--bound); opacity: .18 }\n"
    ".limit { stroke: var(--bound); stroke-width: 2; stroke-dasharray: 7 4 }\n"
    ".card { stroke: var(--faint); stroke-width: 1.5 }\n"
    "svg .limit-label, svg .reserve-label { fill: var(--bound) }\n"
    ".failure { color: var(--failure) } .rescue { color: var(--rescue) }\n"
    ".recovery { color: var(--used) }\n"
    ".mark path { fill: currentColor; stroke: var(--paper); stroke-width: 1.5 }\n"
    ".mark line { stroke: currentColor; stroke-dasharray: 2 3; opacity: .6 }\n"
    "table { width: 100%; border-collapse: collapse; font-size: .9rem }\n"
    "th, td { padding: .2rem .8rem .2rem 0; border-bottom: 1px solid var(--rule);\n"
    "  text-align: left; vertical-align: top }\n"
    "td:not(:last-child), th { white-space: nowrap; font-variant-numeric: tabular-nums }\n"
    "</style>\n";

static void write_escaped(FILE *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (strchr("<>&\"'", text[i]))
            fprintf(out, "&#%d;", text[i]);
        else
            fputc(text[i], out);
}

void page_text(FILE *out, const char *text)
{
    write_escaped(out, text, strlen(text));
}

const char *mark_name(enum mark_kind kind)
{
    return kind == MARK_FAILURE ? "failure" : kind == MARK_RESCUE ? "rescue" : "recovery";
}

/* In advice, what follows the last colon is for typing. */
static void write_advice(FILE *out, const char *text)
{
    const char *colon = strrchr(text, ':');
    write_escaped(out, text, colon ? (size_t)(colon - text) : strlen(text));
    if (!colon)
        return;
    fputs(": <code>", out);
    page_text(out, colon + 1 + (colon[1] == ' '));
    fputs("</code>", out);
}

static void write_list(FILE *out, const char *title, const struct sentences *sentences,
                       void (*write)(FILE *, const char *))
{
    if (!sentences->count)
        return;
    fprintf(out, "<h2>%s</h2>\n<ul>\n", title);
    for (size_t i = 0; i < sentences->count; i++) {
        fputs("<li>", out);
        write(out, sentences->text[i]);
        fputs("</li>\n", out);
    }
    fputs("</ul>\n", out);
}

static void write_marks(FILE *out, const struct process *process)
{
    static const char *const symbols[] = {"&#9660;", "&#9670;", "&#9679;"};
    const struct timeline *timeline = &process->timeline;
    fputs("<table>\n<tr><th>Time</th><th>Event</th><th>What happened</th></tr>\n", out);
    for (size_t i = 0; i < timeline->mark_count; i++) {
        const struct mark *mark = &timeline->marks[i];
        if (i == MOST_MARKS / 2 && timeline->marks_left_out)
            fprintf(out, "<tr><td></td><td></td><td>%" PRIu64 " more are left out</td></tr>\n",
                    timeline->marks_left_out);
        fprintf(out, "<tr><td>%.3f s</td><td class=\"%s\">%s %s</td><td>",
                (double)(mark->time - process->first_time) / 1e6, mark_name(mark->kind),
                symbols[mark->kind], mark_name(mark->kind));
        page_text(out, mark->text);
        if (mark->count > 1)
            fprintf(out, ", %" PRIu64 " times", mark->count);
        fputs("</td></tr>\n", out);
    }
    fputs("</table>\n", out);
}

static void write_process(FILE *out, const struct process *process)
{
    struct gs_text name = GS_TEXT(256);
    process_describe(process, &name);
    fputs("<section>\n<h2>", out);
    page_text(out, name.data);
    fputs("</h2>\n", out);
    for (const struct series *series = process->timeline.series; series; series = series->next)
        chart_write(out, process, series);
    if (!process->timeline.series)
        fputs("<p class=\"note\">The log shows no device memory for this process.</p>\n", out);
    if (process->timeline.mark_count)
        write_marks(out, process);
    fputs("</section>\n", out);
}

void page_write(FILE *out, const struct story *story, const struct diagnosis *diagnosis,
                const char *skipped)
{
    const char *cause = cause_name(diagnosis->cause);
    fprintf(out, "%s<title>gpushim: %s</title>\n", head, cause);
    fprintf(out, "<header><p>gpushim report &middot; %s &middot; <code>%s</code></p>\n",
            time_text(story->last_time).text, cause);
    fprintf(out, "<h1>%s</h1></header>\n<main>\n", cause_meaning(diagnosis->cause));
    write_list(out, "Evidence", &diagnosis->evidence, page_text);
    write_list(out, "Rescued", &diagnosis->rescued, page_text);
    write_list(out, "Next", &diagnosis->advice, write_advice);

    int shown = 0;
    for (const struct process *process = story->processes; process && shown < MOST_PROCESSES_SHOWN;
         process = process->hh.next, shown++)
        write_process(out, process);
    fprintf(out,
            "</main>\n<footer>Processes shown: %d of %d, the first to fail first. %s</footer>\n",
            shown, story->process_count, skipped);
    fputs("</html>\n", out);
}
