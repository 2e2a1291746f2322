#include "everyone.h"

#include "../output.h"
#include "group/board.h"

#include <err.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

/* X(its name in JSON, in Prometheus, what it is) */
#define FIGURES(X)                                                                                 \
    X(used, "used_bytes", "Device memory that the process holds")                                  \
    X(peak, "peak_bytes", "The most that it has held")                                             \
    X(promised, "promised_bytes", "What its need has reserved, taken or not")                      \
    X(idle, "idle_seconds", "Since it was last seen to use CUDA")                                  \
    X(waiting, "waiting", "1 if it waits for a card or for memory")

#define FIGURE_ID(name, ...) FIGURE_##name,
enum figure {
    FIGURES(FIGURE_ID) FIGURE_COUNT
};

#define FIGURE_ROW(name, ...) {#name, __VA_ARGS__},
static const struct {
    const char *name, *metric, *meaning;
} figures[] = {FIGURES(FIGURE_ROW)};

/* One process on one card. */
struct row {
    struct gs_uuid_text uuid;
    struct user_name user;
    int pid, device;
    char program[32];
    uint64_t figures[FIGURE_COUNT];
};

struct rows {
    struct row *all;
    size_t count;
};

/* A waiter in the queue is shown once, on the first card that would do. */
static void add_rows(const struct gs_posting *posting, void *context)
{
    struct rows *rows = context;
    const struct gs_post *post = &posting->post;
    bool is_queued = post->kind == GS_POST_OF_WAITER;
    if (post->kind != GS_POST_OF_PROCESS && !is_queued)
        return;
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        const struct gs_post_card *card = &post->cards[device];
        if (!card->is_used && !card->held && !card->is_waiting)
            continue;
        rows->all = reallocarray(rows->all, rows->count + 1, sizeof *rows->all);
        if (!rows->all)
            err(1, "cannot list the processes");
        struct row *row = &rows->all[rows->count++];
        *row = (struct row){gs_uuid_text(&card->uuid), user_name(posting->user), post->pid, device,
                            .figures = {card->held, card->peak, card->promised,
                                        seconds_since(is_queued ? post->began : post->active_at),
                                        is_queued || card->is_waiting}};
        make_printable(memcpy(row->program, post->program, sizeof row->program));
        if (is_queued)
            return;
    }
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    int order = strcmp(a->uuid.text, b->uuid.text);
    order = order ? order : strcmp(a->user.text, b->user.text);
    order = order ? order : (a->pid > b->pid) - (a->pid < b->pid);
    return order ? order : strcmp(a->program, b->program);
}

static void print_table(const struct rows *rows)
{
    if (!rows->count) {
        puts("Nobody is using a GPU under gpushim.");
        return;
    }
    printf("%-12s  %7s  %-15s  %-12s  %9s  %9s  %9s  %5s  %s\n", "USER", "PID", "PROGRAM", "CARD",
           "USED", "PEAK", "PROMISED", "IDLE", "WAITING");
    for (const struct row *row = rows->all; row < rows->all + rows->count; row++) {
        const uint64_t *figure = row->figures;
        printf("%-12s  %7d  %-15s  %.12s  %9s  %9s  %9s  %5s  %s\n", row->user.text, row->pid,
               row->program, row->uuid.text, SIZE(figure[FIGURE_used]), SIZE(figure[FIGURE_peak]),
               size_or_dash(figure[FIGURE_promised], figure[FIGURE_promised]).text,
               readable_seconds(figure[FIGURE_idle]).text, figure[FIGURE_waiting] ? "yes" : "no");
    }
}

static void print_json(const struct rows *rows)
{
    json_t *processes = json_array();
    for (const struct row *row = rows->all; row < rows->all + rows->count; row++) {
        json_t *entry =
            json_pack("{ss si ss si ss}", "user", row->user.text, "pid", row->pid, "program",
                      row->program, "device", row->device, "uuid", row->uuid.text);
        for (int i = 0; i < FIGURE_COUNT; i++)
            json_object_set_new(entry, figures[i].name,
                                i == FIGURE_waiting ? json_boolean(row->figures[i])
                                                    : size_or_null(row->figures[i]));
        json_array_append_new(processes, entry);
    }
    print_json_line(json_pack("{so}", "processes", processes));
}

/* The text is printable already, so it has no line break. */
static void print_label(const char *name, const char *text)
{
    printf("%s=\"", name);
    for (; *text; text++)
        printf(*text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    fputs("\",", stdout);
}

/* Two containers may each have a pid 1, and one repeated series would spoil the whole scrape. */
static void print_metrics(const struct rows *rows)
{
    for (int i = 0; i < FIGURE_COUNT; i++) {
        printf("# HELP gpushim_process_%s %s.\n", figures[i].metric, figures[i].meaning);
        printf("# TYPE gpushim_process_%s gauge\n", figures[i].metric);
        int twin = 0;
        for (const struct row *row = rows->all; row < rows->all + rows->count; row++) {
            twin = row > rows->all && compare_rows(row - 1, row) == 0 ? twin + 1 : 0;
            printf("gpushim_process_%s{", figures[i].metric);
            print_label("uuid", row->uuid.text);
            print_label("user", row->user.text);
            print_label("program", row->program);
            printf(twin ? "pid=\"%d.%d\"" : "pid=\"%d\"", row->pid, twin);
            printf("} %" PRIu64 "\n", row->figures[i]);
        }
    }
}

void print_everyone(enum status_format format)
{
    struct rows rows = {0};
    gs_board_read(GS_ALL_POSTS, add_rows, &rows);
    if (rows.count)
        qsort(rows.all, rows.count, sizeof *rows.all, compare_rows);
    (format == AS_JSON ? print_json : format == AS_TABLE ? print_table : print_metrics)(&rows);
    free(rows.all);
}
