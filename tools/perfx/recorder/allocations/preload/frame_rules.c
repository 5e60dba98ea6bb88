// SPDX-License-Identifier: GPL-2.0
// Reads from a loaded binary's .eh_frame how to get from a call's frame to its caller's.
//
// libgcc's unwinder does not tell which words of the stack it read, which stacks.c depends on.
// This one follows only the stack pointer, the frame pointer and the return address. That serves
// every frame that a compiler makes for a function with a call.
#include <dlfcn.h>
#include <string.h>

#include "preload.h"

#if defined(__aarch64__)
enum { SP_REGISTER = 31, FP_REGISTER = 29 };
#else
enum { SP_REGISTER = 7, FP_REGISTER = 6 };
#endif

// These numbers are DWARF's.
enum {
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_pcrel_sdata4 = 0x1b,
    DW_EH_PE_datarel_sdata4 = 0x3b,
    DW_EH_PE_udata4 = 0x03,
    DW_OP_deref = 0x06,
    DW_OP_breg0 = 0x70,
};
enum {
    DW_CFA_nop,
    DW_CFA_advance_loc1 = 2,
    DW_CFA_advance_loc2,
    DW_CFA_advance_loc4,
    DW_CFA_offset_extended,
    DW_CFA_restore_extended,
    DW_CFA_undefined,
    DW_CFA_same_value,
    DW_CFA_register,
    DW_CFA_remember_state,
    DW_CFA_restore_state,
    DW_CFA_def_cfa,
    DW_CFA_def_cfa_register,
    DW_CFA_def_cfa_offset,
    DW_CFA_def_cfa_expression,
    DW_CFA_expression,
    DW_CFA_offset_extended_sf,
    DW_CFA_AARCH64_negate_ra_state = 0x2d,
    DW_CFA_GNU_args_size,
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
};

enum { MOST_REMEMBERED = 4 };

struct row {
    struct frame_rule rule;
    enum { RETURN_IS_UNKNOWN, RETURN_IS_SAVED, RETURN_IS_UNDEFINED } returns;
};

struct program {
    const uint8_t* at;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_register;
    // This counts the bytes from the current row's start to the call.
    int64_t distance;
    struct row row, first_row, remembered[MOST_REMEMBERED];
    int depth;
};

static uint64_t read_leb(const uint8_t** at, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        const uint8_t byte = *(*at)++;
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        if (byte < 0x80)
            return is_signed && byte >= 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7)
                                                           : value;
    }
}

// Both architectures are little-endian.
static int32_t read_fixed(const uint8_t** at, size_t size) {
    int32_t value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return value;
}

static void set_saved(struct program* program, uint64_t number, int64_t factored) {
    struct row* row = &program->row;
    const int32_t offset = (int32_t)(factored * program->data_factor);
    if (number == FP_REGISTER) {
        row->rule.fp = FP_FROM_CFA;
        row->rule.fp_offset = offset;
    } else if (number == program->return_register) {
        row->returns = RETURN_IS_SAVED;
        row->rule.return_offset = offset;
    }
}

static void set_from(struct program* program, uint64_t number, const struct row* other) {
    struct row* row = &program->row;
    if (number == FP_REGISTER) {
        row->rule.fp = other->rule.fp;
        row->rule.fp_offset = other->rule.fp_offset;
    } else if (number == program->return_register) {
        row->returns = other->returns;
        row->rule.return_offset = other->rule.return_offset;
    }
}

static void set_cfa_register(struct frame_rule* rule, uint64_t number) {
    rule->cfa = number == SP_REGISTER   ? CFA_FROM_SP
                : number == FP_REGISTER ? CFA_FROM_FP
                                        : FRAME_IS_UNKNOWN;
}

// Returns whether an expression is the frame pointer plus an offset, and then perhaps a load.
static bool read_expression(struct program* program, bool with_load, int32_t* offset) {
    const uint64_t size = read_leb(&program->at, false);
    const uint8_t* at = program->at;
    program->at += size;
    if (size < 2 || *at++ != DW_OP_breg0 + FP_REGISTER)
        return false;
    *offset = (int32_t)read_leb(&at, true);
    return with_load ? at + 1 == program->at && *at == DW_OP_deref : at == program->at;
}

static bool run_register_instruction(struct program* program, uint8_t code) {
    const uint64_t number = read_leb(&program->at, false);
    struct row other = {.rule.fp = FP_IS_LOST};
    if (code == DW_CFA_offset_extended || code == DW_CFA_offset_extended_sf) {
        set_saved(program, number,
                  (int64_t)read_leb(&program->at, code == DW_CFA_offset_extended_sf));
        return true;
    }
    if (code == DW_CFA_restore_extended)
        other = program->first_row;
    else if (code == DW_CFA_undefined)
        other.returns = RETURN_IS_UNDEFINED;
    else if (code == DW_CFA_same_value)
        other.rule.fp = FP_IS_SAME;
    else if (code == DW_CFA_register)
        read_leb(&program->at, false);
    else if (code != DW_CFA_expression)
        return false;
    else if (read_expression(program, false, &other.rule.fp_offset))
        other.rule.fp = FP_FROM_FP;
    set_from(program, number, &other);
    return true;
}

// Returns false for an instruction that it does not know.
static bool run_instruction(struct program* program) {
    struct frame_rule* rule = &program->row.rule;
    const uint8_t byte = *program->at++, operand = byte & 0x3f;
    switch (byte >= DW_CFA_advance_loc ? byte - operand : byte) {
    case DW_CFA_advance_loc:
        program->distance -= (int64_t)(operand * program->code_factor);
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        program->distance -= read_fixed(&program->at, (size_t)1 << (byte - DW_CFA_advance_loc1)) *
                             (int64_t)program->code_factor;
        return true;
    case DW_CFA_offset:
        set_saved(program, operand, (int64_t)read_leb(&program->at, false));
        return true;
    case DW_CFA_restore:
        set_from(program, operand, &program->first_row);
        return true;
    case DW_CFA_remember_state:
        if (program->depth == MOST_REMEMBERED)
            return false;
        program->remembered[program->depth++] = program->row;
        return true;
    case DW_CFA_restore_state:
        if (program->depth == 0)
            return false;
        program->row = program->remembered[--program->depth];
        return true;
    case DW_CFA_def_cfa:
        set_cfa_register(rule, read_leb(&program->at, false));
        rule->cfa_offset = (int32_t)read_leb(&program->at, false);
        return true;
    case DW_CFA_def_cfa_register:
        set_cfa_register(rule, read_leb(&program->at, false));
        return true;
    case DW_CFA_def_cfa_offset:
        rule->cfa_offset = (int32_t)read_leb(&program->at, false);
        return true;
    case DW_CFA_def_cfa_expression:
        rule->cfa = read_expression(program, true, &rule->cfa_offset) ? CFA_IN_SLOT_FROM_FP
                                                                      : FRAME_IS_UNKNOWN;
        return true;
    case DW_CFA_GNU_args_size:
        read_leb(&program->at, false);
        return true;
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
        return true;
    default:
        return run_register_instruction(program, byte);
    }
}

static bool run(struct program* program, const uint8_t* end) {
    while (program->at < end && program->distance >= 0) {
        if (!run_instruction(program))
            return false;
    }
    return true;
}

// Reads a CIE and runs its instructions. Compilers give every FDE's range in two signed words.
static bool start_program(struct program* program, const uint8_t* cie) {
    const uint8_t* at = cie;
    const uint8_t* end = cie + 4 + (uint32_t)read_fixed(&at, 4);
    at += 4;
    const uint8_t version = *at++;
    const char* augmentation = (const char*)at;
    if (augmentation[0] != 'z' || strchr(augmentation, 'S'))
        return false;
    at += strlen(augmentation) + 1;
    program->code_factor = read_leb(&at, false);
    program->data_factor = (int64_t)read_leb(&at, true);
    program->return_register = version == 1 ? *at++ : read_leb(&at, false);
    const uint64_t data_size = read_leb(&at, false);
    program->at = at + data_size;
    // Of the letters that have data, 'R' comes last.
    if (!strchr(augmentation, 'R') || program->at[-1] != DW_EH_PE_pcrel_sdata4 ||
        !run(program, end))
        return false;
    program->first_row = program->row;
    return true;
}

// Returns the last FDE that starts at or before the code, by the sorted table in .eh_frame_hdr.
static const uint8_t* find_fde(uintptr_t code) {
    struct dl_find_object object;
    if (_dl_find_object((void*)code, &object) != 0 || !object.dlfo_eh_frame)
        return NULL;
    const uint8_t* header = object.dlfo_eh_frame;
    if (header[0] != 1 || (header[1] & 0x0f) != DW_EH_PE_sdata4 || header[2] != DW_EH_PE_udata4 ||
        header[3] != DW_EH_PE_datarel_sdata4)
        return NULL;
    const int32_t* table = (const int32_t*)header + 3;
    size_t low = 0;
    for (size_t high = (uint32_t)table[-1]; low < high;) {
        const size_t middle = (low + high) / 2;
        if ((uintptr_t)(header + table[2 * middle]) <= code)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? header + table[2 * low - 1] : NULL;
}

struct frame_rule frame_rule_at(uintptr_t return_address) {
    const struct frame_rule unknown = {.return_address = return_address};
    const uint8_t* const fde = find_fde(return_address - 1);
    const uint8_t* at = fde;
    struct program program = {.row.rule = unknown};
    if (!fde)
        return unknown;
    const uint8_t* end = fde + 4 + (uint32_t)read_fixed(&at, 4);
    if (!start_program(&program, fde + 4 - (uint32_t)read_fixed(&at, 4)))
        return unknown;
    program.distance = (int64_t)(return_address - 1 - (uintptr_t)(fde + 8 + read_fixed(&at, 4)));
    if (program.distance >= (uint32_t)read_fixed(&at, 4))
        return unknown;
    const uint64_t data_size = read_leb(&at, false);
    program.at = at + data_size;
    if (!run(&program, end) || program.row.returns == RETURN_IS_UNKNOWN)
        return unknown;
    if (program.row.returns == RETURN_IS_UNDEFINED)
        program.row.rule.cfa = FRAME_IS_OUTERMOST;
    return program.row.rule;
}
