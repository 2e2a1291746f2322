/* Memory over time, as SVG. */
#include "report.h"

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
                y + 4, tick ? gs_readable_size(gs_mul_saturating(tick, step)).text : "0");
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
            RIGHT + 12, *last_y, name, gs_readable_size(bytes).text);
}

static void draw_bounds(const struct chart *chart)
{
    const struct gs_memory *bounds = &chart->bounds;
    double last_y = 0;
    if (bounds->total && (double)bounds->total <= chart->ceiling) {
        draw_level(chart, "card", y_of(chart, (double)bounds->total));
        label_bound(chart, &last_y, y_of(chart, (double)bounds->total), "card", bounds->total);
    }
    if ((double)bounds->limit <= chart->ceiling) {
        draw_level(chart, "limit", y_of(chart, (double)bounds->limit));
        label_bound(chart, &last_y, y_of(chart, (double)bounds->limit), "limit", bounds->limit);
    }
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

static uint64_t used_at(const struct series *series, int64_t time)
{
    uint64_t used = 0;
    for (size_t i = 0; i < series->count && series->samples[i].time <= time; i++)
        used = series->samples[i].used;
    return used;
}

static void draw_mark(const struct chart *chart, const struct mark *mark)
{
    static const char *const shapes[] = {
        [MARK_FAILURE] = "l-9 -16h18z",
        [MARK_RESCUE] = "m0 -9l9 9l-9 9l-9 -9z",
        [MARK_RECOVERY] = "m-6 0a6 6 0 1 0 12 0a6 6 0 1 0 -12 0",
    };
    double x = x_of(chart, mark->time), y = y_of(chart, (double)used_at(chart->series, mark->time));
    fprintf(chart->out, "<g class=\"mark %s\"><title>", mark_name(mark->kind));
    page_text(chart->out, mark->text);
    fprintf(chart->out,
            "</title><line x1=\"%.1f\" x2=\"%.1f\" y1=\"%.1f\" y2=\"%.0f\"/>"
            "<path d=\"M%.1f %.1f%s\"/></g>\n",
            x, x, y, BOTTOM, x, y, shapes[mark->kind]);
}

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

void chart_write(FILE *out, const struct process *process, const struct series *series)
{
    struct chart chart = {out, process, series, .bounds = series->bounds};
    const struct card *card = inventory_card(&process->inventory, series->bounds.device);
    if (!chart.bounds.total && card)
        chart.bounds.total = card->total;
    chart.span = (double)(process->last_time - process->first_time) + 1;
    chart.ceiling = ceiling_of(&chart.bounds, peak_of(series));

    fprintf(out, "<figure>\n<figcaption>Memory held on device %d", series->bounds.device);
    if (card) {
        fputs(", ", out);
        page_text(out, card->name);
    }
    fprintf(out, ", from %s. At most %s.</figcaption>\n", time_text(process->first_time).text,
            gs_readable_size(peak_of(series)).text);
    fprintf(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Memory over time\">\n",
            WIDTH, HEIGHT);
    draw_size_axis(&chart);
    draw_time_axis(&chart);
    draw_use(&chart, true);
    draw_bounds(&chart);
    draw_use(&chart, false);
    draw_marks(&chart);
    fputs("</svg>\n</figure>\n", out);
}
