# SPDX-License-Identifier: GPL-2.0
"""Recordings of one small program, in which every row's samples are known."""

import perf_data as pd
from perf_data import Event, Recording
from reading import Program

SOURCE = """\
extern "C" {
long stock[8], prices[8];
__attribute__((noinline)) long look_up(long i) { return stock[i & 7] + %d; }
__attribute__((noinline)) long price(long i) { return prices[i & 7] * look_up(i); }
__attribute__((noinline)) long render(long i) { return look_up(i) + look_up(i + 1); }
}
int main(int count, char**) { return price(count) + render(count); }
"""
FIELDS = pd.USUAL | pd.CALLCHAIN | pd.ADDR | pd.WEIGHT | pd.DATA_SRC
L1_LOAD = 0x142
# Each is a thread, its stack from the innermost function on, its variable and its samples.
WORK = ((10, "look_up price main", "stock", 40), (10, "price main", "prices", 20),
        (11, "look_up render main", "stock", 30), (11, "render main", "stock", 10))


def shop(directory, name="shop", version=1):
    return Program(directory / name, SOURCE % version)


def shop_recording(program, host="web1", base=0x555555550000, work=WORK, times=1, events=1):
    """A second event has a sample for each line of the work."""
    made = Recording(*(Event(name, FIELDS, config=i)
                       for i, name in enumerate(("cycles", "instructions")[:events])))
    made.features[3] = made.string(host)
    made.comm(10, "shop")
    made.comm(10, "painter", tid=11)
    program.map_into(made, 10, base, with_id=True)
    for tid, stack, variable, count in work:
        chain = [base + program.symbols[name] + 1 for name in stack.split()]
        chain[0] -= 1
        for event in [0] * count * times + [1] * (events - 1):
            made.sample(chain[0], tid=tid, event=event, period=1000, weight=10, data_src=L1_LOAD,
                        chain=[pd.CONTEXT_USER, *chain], addr=base + program.symbols[variable])
    return made
