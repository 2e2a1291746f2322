/*
 * The simulated machine's cards: who they are, and how much of each every process holds. A card is
 * numbered as the machine has it, whatever CUDA_VISIBLE_DEVICES says. Callers serialise their
 * own threads.
 */
#ifndef GPUSIM_CARDS_H
#define GPUSIM_CARDS_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_PROCESSES 1024
#define CARD_NAME "gpusim simulated GPU"
#define CARD_UUID_TEXT_BYTES 41
#define CARD_PCI_TEXT_BYTES 13

struct card_user {
    size_t bytes;
    int pid;
    bool has_context;
};

void card_uuid(int card, unsigned char uuid[16]);
void card_uuid_text(int card, char text[CARD_UUID_TEXT_BYTES]);
int card_pci_bus(int card);
void card_pci_text(int card, char text[CARD_PCI_TEXT_BYTES]);

/* Opens the file that GPUSIM_STATE names, and says whether it names one. Anyone may then look. */
bool cards_open(void);
size_t card_used(int card);
int card_users(int card, struct card_user users[MAX_PROCESSES]);

/* The rest is for the driver, which joins once after opening. */
void cards_join(void);
struct card_user card_own_use(int card);
bool card_take(int card, size_t bytes);
void card_give_back(int card, size_t bytes);

/* Fails if the card is exclusive and another process has a context on it. */
bool card_add_context(int card);
void card_remove_context(int card);

#endif
