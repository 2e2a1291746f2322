/*
 * The page shows the diagnosis, and then for each process a chart of its memory over time, as SVG,
 * the lines that held most, and a table of its failures and rescues.
 *
 * It is one file that people send to each other, so it has no script and loads nothing, and its
 * policy forbids both. All text from the log goes through ESCAPED.
 */
#include "page.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MOST_PROCESSES_SHOWN 8

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'\">\n<style>\n"
    ":root { color-scheme: light dark; --paper: #fff; --ink: #1b2028; --faint: #565f6c;\n"
    "  --rule: #d8dde4; --panel: #f3f5f8; --used: #1c62b9; --failure: #bd2020;\n"
    "  --rescue: #14733a; --bound: #8f5400; --cached: #9cc3ee; --outside: #b79ad6 }\n"
    "@media (prefers-color-scheme: dark) { :root { --paper: #14171c; --ink: #e7eaee;\n"
    "  --faint: #a2abb8; --rule: #343b45; --panel: #20252d; --used: #6fb1ff;\n"
    "  --failure: #ff8078; --rescue: #5fd38a; --bound: #efb552; --cached: #35587f; --outside: "
    "#8f6fb8 } }\n"
    "body { margin: 2rem auto; padding: 0 1rem; max-width: 60rem; background: var(--paper);\n"
    "  color: var(--ink); font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }\n"
    "h1 { margin: .2rem 0; font-size: 1.6rem; line-height: 1.25 }\n"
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
    ".live { fill: var(--used); background: var(--used); opacity: .75 }\n"
    ".cached { fill: var(--cached); background: var(--cached) }\n"
    ".outside { fill: var(--outside); background: var(--outside) }\n"
    "figcaption i { display: inline-block; width: .8em; height: .8em; margin: 0 .3em 0 .9em }\n"
    "header .why { color: var(--ink); font-size: 1.1rem }\n"
    "td div { height: 1em; margin-top: .25em; min-width: 2px } td.bar { width: 25% }\n"
    "summary { margin-top: .5rem; color: var(--faint); font-size: .9rem; cursor: pointer }\n"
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

/* The first `length` bytes of text from the log, made safe for HTML. It lasts until the next call.
 */
static const char *escape_part(const char *text, size_t length)
{
    enum {
        LONGEST_ESCAPE = sizeof "&#60;"
    };
    static char escaped[LONGEST_ESCAPE * sizeof *((struct sentences *)0)->text];
    struct gs_text out = TEXT_OVER(escaped);
    gs_text_cut_to(&out, 0);
    for (size_t i = 0; i < length && text[i]; i++)
        gs_text_add(&out, strchr("<>&\"'", text[i]) ? "&#%d;" : "%c", text[i]);
    return escaped;
}
#define ESCAPED(text) escape_part(text, SIZE_MAX)

/* A kind's name is also its CSS class. The symbol is for the table, and the shape for the chart. */
static const struct {
    const char *name, *symbol, *shape;
} mark_kinds[] = {
    [MARK_FAILURE] = {"failure", "&#9660;", "l-9 -16h18z"},
    [MARK_RESCUE] = {"rescue", "&#9670;", "m0 -9l9 9l-9 9l-9 -9z"},
    [MARK_RECOVERY] = {"recovery", "&#9679;", "m-6 0a6 6 0 1 0 12 0a6 6 0 1 0 -12 0"},
};

/* The chart of one device in one process, in the SVG's own units. */
#define WIDTH 960
#define HEIGHT 290
#define LEFT 72.0
#define RIGHT 825.0
#define TOP 24.0
#define BOTTOM 260.0
#define MOST_TICKS 6
#define LABEL_HEIGHT 15.0

struct chart {
    FILE *out;
    const struct process *process;
    const struct series *series;
    struct gs_memory bounds;
    double span;    /* in microseconds */
    double ceiling; /* in bytes */
};

static double x_of(const struct chart *chart, int64_t time)
{
    return LEFT + (RIGHT - LEFT) * (double)(time - chart->process->first_time) / chart->span;
}

static double y_of(const struct chart *chart, double bytes)
{
    return BOTTOM - (BOTTOM - TOP) * bytes / chart->ceiling;
}

static void draw_level(const struct chart *chart, const char *class, double y)
{
    fprintf(chart->out, "<line class=\"%s\" x1=\"%.0f\" x2=\"%.0f\" y1=\"%.1f\" y2=\"%.1f\"/>\n",
            class, LEFT, RIGHT, y, y);
}

static void draw_size_axis(const struct chart *chart)
{
    uint64_t step = 1;
    while (chart->ceiling / (double)step >= MOST_TICKS)
        step *= 2;
    for (uint64_t tick = 0; (double)tick * (double)step <= chart->ceiling; tick++) {
        double y = y_of(chart, (double)tick * (double)step);
        draw_level(chart, "grid", y);
        fprintf(chart->out, "<text x=\"%.0f\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n", LEFT - 8,
                y + 4, tick ? SIZE(gs_mul_saturating(tick, step)) : "0");
    }
}

static void draw_time_axis(const struct chart *chart)
{
    static const struct {
        const char *name;
        double microseconds;
    } units[] = {{"d", 864e8}, {"h", 36e8}, {"min", 6e7}, {"s", 1e6}, {"ms", 1e3}, {"&#181;s", 1}};
    size_t unit = 0;
    while (unit + 1 < GS_COUNT(units) && chart->span < 3 * units[unit].microseconds)
        unit++;
    int64_t step = 1;
    double length = chart->span / units[unit].microseconds;
    for (int turn = 0; length / (double)step > MOST_TICKS + 2; turn++)
        step = turn % 3 == 1 ? step * 5 / 2 : step * 2;
    for (int64_t tick = 0; (double)tick <= length; tick += step)
        fprintf(chart->out, "<text x=\"%.1f\" y=\"%.0f\" text-anchor=\"middle\">%lld %s</text>\n",
                LEFT + (RIGHT - LEFT) * (double)tick / length, BOTTOM + 20, (long long)tick,
                units[unit].name);
}

/* Labels go from the top down, and each keeps clear of the last. */
static void label_bound(const struct chart *chart, double *last_y, double y, const char *name,
                        uint64_t bytes)
{
    *last_y = y + 4 > *last_y + LABEL_HEIGHT ? y + 4 : *last_y + LABEL_HEIGHT;
    fprintf(chart->out, "<text class=\"%s-label\" x=\"%.0f\" y=\"%.1f\">%s %s</text>\n", name,
            RIGHT + 12, *last_y, name, SIZE(bytes));
}

static void draw_bound(const struct chart *chart, double *last_y, const char *name, uint64_t bytes)
{
    if ((double)bytes > chart->ceiling)
        return;
    draw_level(chart, name, y_of(chart, (double)bytes));
    label_bound(chart, last_y, y_of(chart, (double)bytes), name, bytes);
}

static void draw_bounds(const struct chart *chart)
{
    const struct gs_memory *bounds = &chart->bounds;
    double last_y = 0;
    if (bounds->total)
        draw_bound(chart, &last_y, "card", bounds->total);
    draw_bound(chart, &last_y, "limit", bounds->limit);
    if (!bounds->reserve || !bounds->total)
        return;
    double top = y_of(chart, (double)gs_budget(bounds));
    double bottom = y_of(chart, (double)gs_sub_saturating(gs_budget(bounds), bounds->reserve));
    fprintf(chart->out,
            "<rect class=\"reserve\" x=\"%.0f\" width=\"%.0f\" y=\"%.1f\" height=\"%.1f\"/>\n",
            LEFT, RIGHT - LEFT, top, bottom - top);
    label_bound(chart, &last_y, (top + bottom) / 2, "reserve", bounds->reserve);
}

/* A sample that stands for several changes is drawn at its peak, and then at what it ended with. */
static void draw_use(const struct chart *chart, bool is_filled)
{
    const struct sample *samples = chart->series->samples;
    fprintf(chart->out, "<path class=\"%s\" d=\"M%.1f %.0f", is_filled ? "area" : "used",
            x_of(chart, samples->time), BOTTOM);
    for (size_t i = 0; i < chart->series->count; i++) {
        fprintf(chart->out, "H%.1fV%.1f", x_of(chart, samples[i].time),
                y_of(chart, (double)samples[i].peak));
        if (samples[i].peak > samples[i].used)
            fprintf(chart->out, "V%.1f", y_of(chart, (double)samples[i].used));
    }
    fprintf(chart->out, "H%.1f", x_of(chart, chart->process->last_time));
    if (is_filled)
        fprintf(chart->out, "V%.0fz", BOTTOM);
    fputs("\"/>\n", chart->out);
}

enum layer {
    NOTHING,
    LIVE,
    CACHED,
    OUTSIDE
};

static double top_of(const struct usage *sample, enum layer layer)
{
    return (layer >= LIVE ? (double)sample->live : 0) +
           (layer >= CACHED ? (double)sample->cached : 0) +
           (layer >= OUTSIDE ? (double)sample->outside : 0);
}

/* Each layer lies on the one before it. */
static void draw_layer(const struct chart *chart, struct usages usages, enum layer layer)
{
    static const char *const names[] = {
        [LIVE] = "live", [CACHED] = "cached", [OUTSIDE] = "outside"};
    fprintf(chart->out, "<polygon class=\"%s\" points=\"", names[layer]);
    for (size_t i = 0; i < 2 * usages.count; i++) {
        bool is_top = i < usages.count;
        const struct usage *sample = &usages.samples[is_top ? i : 2 * usages.count - 1 - i];
        double bytes = top_of(sample, is_top ? layer : layer - 1);
        fprintf(chart->out, "%.1f,%.1f ", x_of(chart, sample->time),
                y_of(chart, fmin(bytes, chart->ceiling)));
    }
    fputs("\"/>\n", chart->out);
}

static uint64_t used_at(const struct series *series, int64_t time)
{
    uint64_t used = 0;
    for (size_t i = 0; i < series->count && series->samples[i].time <= time; i++)
        used = series->samples[i].used;
    return used;
}

static void draw_mark(const struct chart *chart, const struct mark *mark)
{
    double x = x_of(chart, mark->time), y = y_of(chart, (double)used_at(chart->series, mark->time));
    fprintf(chart->out, "<g class=\"mark %s\"><title>%s", mark_kinds[mark->kind].name,
            ESCAPED(mark->text));
    fprintf(chart->out,
            "</title><line x1=\"%.1f\" x2=\"%.1f\" y1=\"%.1f\" y2=\"%.0f\"/>"
            "<path d=\"M%.1f %.1f%s\"/></g>\n",
            x, x, y, BOTTOM, x, y, mark_kinds[mark->kind].shape);
}

/* Marks that name no device go on the process's first chart. */
static void draw_marks(const struct chart *chart)
{
    const struct timeline *timeline = &chart->process->timeline;
    for (size_t i = 0; i < timeline->mark_count; i++) {
        int device = timeline->marks[i].device;
        if (device == chart->bounds.device ||
            (device == NO_DEVICE && chart->series == timeline->series))
            draw_mark(chart, &timeline->marks[i]);
    }
}

static uint64_t peak_of(const struct series *series)
{
    uint64_t peak = 0;
    for (size_t i = 0; i < series->count; i++)
        peak = gs_max(peak, series->samples[i].peak);
    return peak;
}

/* The card's size is left off where a low limit would be squeezed against the axis. */
static double ceiling_of(const struct gs_memory *bounds, uint64_t peak)
{
    uint64_t top = bounds->limit < bounds->total / 2 ? bounds->limit : bounds->total;
    if (!bounds->total && bounds->limit != GS_UNLIMITED)
        top = bounds->limit;
    return (double)gs_max(gs_max(top, peak), 1024);
}

static void write_chart(FILE *out, const struct process *process, const struct series *series)
{
    struct chart chart = {out, process, series, .bounds = series->bounds};
    const struct gs_card *card = inventory_card(&process->inventory, series->bounds.device);
    if (!chart.bounds.total && card)
        chart.bounds.total = card->total;
    chart.span = (double)(process->last_time - process->first_time) + 1;
    chart.ceiling = ceiling_of(&chart.bounds, peak_of(series));

    fprintf(out, "<figure>\n<figcaption>Memory held on device %d", series->bounds.device);
    if (card)
        fprintf(out, ", %s", ESCAPED(card->name));
    fprintf(out, ", from %s. At most %s.", time_text(process->first_time).text,
            SIZE(peak_of(series)));
    struct usages usages = usages_of(&process->usages, series->bounds.device);
    if (usages.count > 1)
        fputs("<br><i class=\"live\"></i>live<i class=\"cached\"></i>cached<i "
              "class=\"outside\"></i>outside the framework's allocator",
              out);
    fputs("</figcaption>\n", out);
    fprintf(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Memory over time\">\n",
            WIDTH, HEIGHT);
    draw_size_axis(&chart);
    draw_time_axis(&chart);
    if (usages.count <= 1)
        draw_use(&chart, true);
    for (enum layer layer = LIVE; usages.count > 1 && layer <= OUTSIDE; layer++)
        draw_layer(&chart, usages, layer);
    draw_bounds(&chart);
    draw_use(&chart, false);
    draw_marks(&chart);
    fputs("</svg>\n</figure>\n", out);
}

/* In advice, what follows the last colon is for typing. */
static void write_list(FILE *out, const char *title, const struct sentences *sentences,
                       bool is_advice)
{
    if (!sentences->count)
        return;
    fprintf(out, "<h2>%s</h2>\n<ul>\n", title);
    for (size_t i = 0; i < sentences->count; i++) {
        const char *text = sentences->text[i], *colon = is_advice ? strrchr(text, ':') : NULL;
        fprintf(out, "<li>%s", escape_part(text, colon ? (size_t)(colon - text) : SIZE_MAX));
        if (colon)
            fprintf(out, ": <code>%s</code>", ESCAPED(colon + 1 + (colon[1] == ' ')));
        fputs("</li>\n", out);
    }
    fputs("</ul>\n", out);
}

static void write_marks(FILE *out, const struct process *process, int64_t from, int64_t until)
{
    const struct timeline *timeline = &process->timeline;
    fputs("<table>\n<tr><th>Time</th><th>Event</th><th>What happened</th></tr>\n", out);
    for (size_t i = 0; i < timeline->mark_count; i++) {
        const struct mark *mark = &timeline->marks[i];
        if (mark->time < from || mark->time >= until)
            continue;
        if (i == MOST_MARKS / 2 && timeline->marks_left_out)
            fprintf(out, "<tr><td></td><td></td><td>%" PRIu64 " more are left out</td></tr>\n",
                    timeline->marks_left_out);
        fprintf(out, "<tr><td>%.3f s</td><td class=\"%s\">%s %s</td><td>%s",
                (double)(mark->time - process->first_time) / 1e6, mark_kinds[mark->kind].name,
                mark_kinds[mark->kind].symbol, mark_kinds[mark->kind].name, ESCAPED(mark->text));
        if (mark->count > 1)
            fprintf(out, ", %" PRIu64 " times", mark->count);
        fputs("</td></tr>\n", out);
    }
    fputs("</table>\n", out);
}

/* What the process got over, before the failure that it ended of, is folded away. */
static void write_events(FILE *out, const struct process *process)
{
    const struct record *fatal = process_fatal_failure(process);
    int64_t turn = fatal ? fatal->time : INT64_MAX;
    size_t earlier = 0;
    for (size_t i = 0; i < process->timeline.mark_count; i++)
        earlier += process->timeline.marks[i].time < turn;
    if (earlier < process->timeline.mark_count)
        write_marks(out, process, turn, INT64_MAX);
    if (!earlier)
        return;
    fprintf(out, "<details><summary>%zu earlier event%s that the job got over</summary>\n", earlier,
            PLURAL(earlier));
    write_marks(out, process, INT64_MIN, turn);
    fputs("</details>\n", out);
}

static void write_lines(FILE *out, const struct profile *profile)
{
    fputs("<h2>The lines that held most at the peak</h2>\n<table>\n", out);
    for (const struct profile_line *line = profile->lines;
         line < profile->lines + profile->line_count; line++) {
        fprintf(out,
                "<tr><td>%s</td><td class=\"bar\"><div class=\"live\" style=\"width: "
                "%.0f%%\"></div></td><td>",
                SIZE(line->bytes),
                fmin(100, 100.0 * (double)line->bytes / ((double)profile->lines->bytes + 1)));
        if (*line->place.file) {
            fprintf(out, "<code>%s:%d</code>", ESCAPED(line->place.file), line->place.line);
            fprintf(out, " in %s", ESCAPED(line->place.function));
        } else {
            fputs("no line of Python, as in a backward pass", out);
        }
        fputs("</td></tr>\n", out);
    }
    fputs("</table>\n", out);
}

static void write_process(FILE *out, const struct process *process)
{
    fprintf(out, "<section>\n<h2>%s</h2>\n", ESCAPED(PROCESS_NAME(process)));
    for (const struct series *series = process->timeline.series; series; series = series->next)
        write_chart(out, process, series);
    if (!process->timeline.series)
        fputs("<p class=\"note\">No log shows this process's memory over time. With --profile one "
              "would.</p>\n",
              out);
    write_events(out, process);
    if (process->profile && process->profile->line_count)
        write_lines(out, process->profile);
    fputs("</section>\n", out);
}

void page_write(FILE *out, const struct digest *digest, const struct diagnosis *diagnosis,
                const char *skipped)
{
    fprintf(out, "%s<title>gpushim: %s</title>\n", head, diagnosis->name);
    fprintf(out, "<header><p>gpushim report &middot; %s &middot; <code>%s</code></p>\n",
            time_text(digest->last_time).text, diagnosis->name);
    fprintf(out, "<h1>%s</h1>\n", diagnosis->meaning);
    if (diagnosis->pattern_name)
        fprintf(out, "<p class=\"why\">%s &middot; <code>%s</code></p>\n",
                diagnosis->pattern_meaning, diagnosis->pattern_name);
    fputs("</header>\n<main>\n", out);
    write_list(out, "Evidence", &diagnosis->evidence, false);
    write_list(out, "Rescued", &diagnosis->rescued, false);
    write_list(out, "Next", &diagnosis->advice, true);

    int shown = 0;
    for (const struct process *process = digest->processes; process && shown < MOST_PROCESSES_SHOWN;
         process = process->hh.next, shown++)
        write_process(out, process);
    fprintf(out,
            "</main>\n<footer>Processes shown: %d of %d, the first to fail first. %s</footer>\n",
            shown, digest->process_count, skipped);
    fputs("</html>\n", out);
}
