/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _DRIVERS_MISC_PHYSGEN_H
#define _DRIVERS_MISC_PHYSGEN_H

#include <linux/types.h>

struct file;
struct perf_event;
struct vm_struct;

extern u64 physgen_image_word;

struct vm_struct *physgen_get_area(void);
int physgen_map(struct vm_struct *area, phys_addr_t phys, bool huge);

struct file *physgen_get_event(unsigned int fd);
int physgen_output(struct perf_event *event, u64 addr);

#endif /* _DRIVERS_MISC_PHYSGEN_H */
