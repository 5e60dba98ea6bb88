// SPDX-License-Identifier: GPL-2.0
// Gives a plain recording's records to the recorder's compressor, and writes what that makes of
// them to stdout. So samples that this machine cannot take can be read in perfx's own frames.
#include <cstdio>

#include "perfdata/compress.h"
#include "perfdata/recording.h"

int main(int count, char** words) {
    if (count != 2)
        return 2;
    const perfx::Recording recording = perfx::open_recording(words[1], {});
    perfx::Compressor compressor(1);
    compressor.set_events(recording.events.all());
    for (const perfx::Chunk& chunk : recording.scan.chunks) {
        const std::string records = recording.streams[0].input->read(chunk.offset, chunk.size);
        const std::string_view packed = compressor.pack(records);
        if (std::fwrite(packed.data(), 1, packed.size(), stdout) != packed.size())
            return 1;
    }
    return std::fflush(stdout) == 0 ? 0 : 1;
}
