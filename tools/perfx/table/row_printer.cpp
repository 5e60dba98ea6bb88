// SPDX-License-Identifier: GPL-2.0
#include "table/row_printer.h"

#include <bit>
#include <mutex>

#include "base/parallel.h"

namespace perfx {
namespace {

constexpr size_t copy_step = 32, least_patch = 8;
static_assert(RowPrinter::longest_bare == copy_step);

// `size` is from `least_patch` to `copy_step`.
void copy_exactly(const char* text, size_t size, char* out) {
    if (size >= 2 * least_patch) {
        std::memcpy(out, text, 2 * least_patch);
        std::memcpy(out + size - 2 * least_patch, text + size - 2 * least_patch, 2 * least_patch);
    } else {
        std::memcpy(out, text, least_patch);
        std::memcpy(out + size - least_patch, text + size - least_patch, least_patch);
    }
}

// Unlike ==, this tells 0.0 from -0.0, which are written differently.
bool is_same_number(const Number& left, const Number& right) {
    if (left.index() != right.index())
        return false;
    if (const auto* count = std::get_if<uint64_t>(&left))
        return *count == *std::get_if<uint64_t>(&right);
    if (const auto* real = std::get_if<double>(&left))
        return std::bit_cast<uint64_t>(*real) ==
               std::bit_cast<uint64_t>(*std::get_if<double>(&right));
    return left == right;
}

// Each thread gets back the buffers that it filled before, since those are still in its cache.
class LinePool {
public:
    explicit LinePool(unsigned jobs) : free_(jobs) {}

    LineBuffer take(unsigned worker) {
        const std::lock_guard lock(mutex_);
        // It takes another thread's only so that there are never more than can be in use.
        auto from = free_.begin() + worker;
        if (from->empty() && made_ >= 2 * free_.size())
            from = std::ranges::max_element(free_, {}, &std::vector<LineBuffer>::size);
        if (from->empty()) {
            made_++;
            return {};
        }
        LineBuffer lines = std::move(from->back());
        from->pop_back();
        return lines;
    }

    void give_back(unsigned worker, LineBuffer lines) {
        lines.clear();
        const std::lock_guard lock(mutex_);
        free_[worker].push_back(std::move(lines));
    }

private:
    std::mutex mutex_;
    std::vector<std::vector<LineBuffer>> free_;
    size_t made_ = 0;
};

}  // namespace

// Plans and writes one block.
struct RowPrinter::Scratch::Parts {
    // What each row copies next: the piece `pieces[indexes[row]]` of `arena`.
    struct Step {
        const char* arena;
        const Piece* pieces;
        const uint32_t* indexes;
        // If it is not 0, every piece has the same advance, and is written by this many bytes.
        size_t patch_size = 0;
    };

    // A step with a patch size, and where it is in the row that is being copied.
    struct Patch {
        Step step;
        size_t offset;
    };

    // The pieces that one field, or one fixed text, has in this block only.
    struct Own {
        std::string arena;
        std::vector<Piece> pieces;
        std::vector<uint32_t> indexes;
    };

    void start(size_t rows, size_t fields) {
        count = rows;
        zeros.resize(std::max(zeros.size(), rows));
        owns.resize(2 * fields + 1);
        used = 0;
        steps.clear();
        fixed.clear();
        bytes = longest_row = 0;
    }

    Own& next_own() {
        Own& own = owns[used++];
        own.arena.clear();
        own.pieces.clear();
        return own;
    }

    // Makes a step of the text that all rows have since the last step.
    void end_fixed_text() {
        if (fixed.empty())
            return;
        const size_t size = fixed.find_last_not_of(' ') + 1;
        Own& own = next_own();
        own.arena.assign(fixed, 0, size);
        own.pieces.push_back(close_piece(own.arena, 0, fixed.size() - size));
        steps.push_back({own.arena.data(), own.pieces.data(), zeros.data()});
        bytes += count * fixed.size();
        longest_row += fixed.size();
        fixed.clear();
    }

    void add(Step step) {
        if (std::memcmp(step.indexes, step.indexes + 1, (count - 1) * sizeof(uint32_t)) == 0)
            return add_fixed(step.arena, step.pieces[step.indexes[0]]);
        end_fixed_text();
        size_t sum = 0;
        uint32_t longest = 0, widest = 0;
#pragma GCC unroll 4
        for (size_t row = 0; row < count; row++) {
            const Piece& piece = step.pieces[step.indexes[row]];
            sum += piece.advance;
            longest = std::max(longest, piece.size);
            widest = std::max(widest, piece.advance);
        }
        if (sum == count * widest && longest <= copy_step && widest >= least_patch)
            step.patch_size = std::min<size_t>(widest, copy_step);
        steps.push_back(step);
        bytes += sum;
        longest_row += widest;
    }

    void add_fixed(const char* arena, const Piece& piece) {
        fixed.append(arena + piece.start, piece.size).append(piece.advance - piece.size, ' ');
    }

    void add_numbers(const Field& field, const Number* numbers) {
        Own& own = next_own();
        own.indexes.resize(count);
        for (size_t row = 0, end = 0; row < count; row = end) {
            const Number number = numbers[row];
            for (end = row + 1; end < count && is_same_number(number, numbers[end]);)
                end++;
            const size_t start = own.arena.size(), padding = field.write_number(number, own.arena);
            own.pieces.push_back(close_piece(own.arena, start, padding));
            if (end - row == count)
                return add_fixed(own.arena.data(), own.pieces[0]);
            std::fill(own.indexes.data() + row, own.indexes.data() + end,
                      static_cast<uint32_t>(own.pieces.size() - 1));
        }
        add({own.arena.data(), own.pieces.data(), own.indexes.data()});
    }

    // For a key column that has bare addresses in this block.
    void add_addresses(const Field& field, const Cells& cells, const ColumnValues& values) {
        Own& own = next_own();
        own.arena.assign(values.bare.size() * longest_bare, ' ');
        own.pieces.resize(count);
        for (auto row = static_cast<uint32_t>(rising.size()); row < count; row++)
            rising.push_back(row);
        Piece* const pieces = own.pieces.data();
        bare_texts.resize(values.bare.size());
        field.write_bare(values.bare, own.arena.data(), bare_texts.data());
        const uint32_t* const indexes = values.cells.data();
        const BareText* const texts = bare_texts.data();
        for (size_t row = 0, rows = count; row < rows; row++) {
            if ((indexes[row] & ColumnValues::bare_flag) != 0) {
                const size_t bare = indexes[row] ^ ColumnValues::bare_flag;
                pieces[row] = {bare * longest_bare, texts[bare].size,
                               texts[bare].size + texts[bare].padding};
            } else {
                const Piece& cell = cells.pieces[values.cells[row]];
                const size_t end = own.arena.size();
                own.arena.append(cells.arena, cell.start, cell.size);
                pieces[row] = close_piece(own.arena, end, cell.advance - cell.size);
            }
        }
        add({own.arena.data(), pieces, rising.data()});
    }

    // It writes over spaces. What it writes beyond the text is spaces too, which are padding or
    // are written over next.
    [[gnu::always_inline]] static char* write_piece(const Step& step, size_t row, char* at) {
        const Piece piece = step.pieces[step.indexes[row]];
        const char* text = step.arena + piece.start;
        std::memcpy(at, text, copy_step);
        for (size_t done = copy_step; done < piece.size; done += copy_step)
            std::memcpy(at + done, text + done, copy_step);
        return at + piece.advance;
    }

    void write(LineBuffer& out) {
        if (find_runs())
            return write_runs(out);
        char* at = out.blank(bytes + copy_step);
        const std::span<const Step> all = steps;
        for (size_t row = 0, rows = count; row < rows; row++) {
            for (const Step& step : all)
                at = write_piece(step, row, at);
        }
        out.end_at(at);
    }

    // A run is rows that differ only in patches. Returns false if the runs are too short to pay.
    bool find_runs() {
        constexpr size_t least_mean_run = 3;
        run_starts.assign(1, 0);
        for (const Step& step : steps) {
            const uint32_t* const indexes = step.indexes;
            if (step.patch_size != 0 || indexes == zeros.data())
                continue;
            for (size_t row = 1, rows = count; row < rows; row++) {
                if (indexes[row] == indexes[row - 1])
                    continue;
                run_starts.push_back(row);
                if (run_starts.size() * least_mean_run > count)
                    return false;
            }
        }
        run_starts.push_back(count);
        std::ranges::sort(run_starts);
        run_starts.erase(std::unique(run_starts.begin(), run_starts.end()), run_starts.end());
        return true;
    }

    void write_runs(LineBuffer& out) {
        char* at = out.room(bytes + longest_row + copy_step);
        for (size_t run = 0; run + 1 < run_starts.size(); run++) {
            const char* const model = at;
            std::memset(at, ' ', longest_row);
            patches.clear();
            for (const Step& step : steps) {
                if (step.patch_size != 0)
                    patches.push_back({step, static_cast<size_t>(at - model)});
                at = write_piece(step, run_starts[run], at);
            }
            const auto size = static_cast<size_t>(at - model);
            const std::span<const Patch> all = patches;
            for (size_t row = run_starts[run] + 1, end = run_starts[run + 1]; row < end; row++) {
                std::memcpy(at, model, size);
                for (const auto& [step, offset] : all)
                    copy_exactly(step.arena + step.pieces[step.indexes[row]].start, step.patch_size,
                                 at + offset);
                at += size;
            }
        }
        out.end_at(at);
    }

    RowBlock block;
    // The number of rows, and of bytes that the steps write for them.
    size_t count = 0;
    size_t bytes = 0;
    // No row has more bytes.
    size_t longest_row = 0;
    std::vector<Step> steps;
    std::vector<size_t> run_starts;
    std::vector<Patch> patches;
    std::vector<BareText> bare_texts;
    std::string fixed;
    std::vector<Own> owns;
    size_t used = 0;
    // The indexes of a fixed text, and of a field that has a piece for each row.
    std::vector<uint32_t> zeros, rising;
};

RowPrinter::Scratch::Scratch() : parts_(std::make_unique<Parts>()) {}
RowPrinter::Scratch::Scratch(Scratch&&) noexcept = default;
RowPrinter::Scratch::~Scratch() = default;

RowPrinter::Piece RowPrinter::close_piece(std::string& arena, size_t start, size_t padding) {
    const size_t size = arena.size() - start;
    arena.append(size == 0 ? copy_step : -size % copy_step, ' ');
    return {start, static_cast<uint32_t>(size), static_cast<uint32_t>(size + padding)};
}

RowPrinter::RowPrinter(const Table& table, std::vector<Field> fields, std::string ending)
    : table_(table), fields_(std::move(fields)), ending_(std::move(ending)) {
    constexpr size_t usual_value = 12;
    usual_row_ = longest_row_ = ending_.size() + 1;
    for (const Field& field : fields_) {
        Cells& cells = cells_.emplace_back();
        const size_t count = field.column->cells.size();
        cells.pieces.reserve(count);
        size_t total = 0, longest = usual_value;
        for (size_t cell = 0; cell < count; cell++) {
            const size_t start = cells.arena.size(), padding = field.write_cell(cell, cells.arena);
            const Piece& piece =
                cells.pieces.emplace_back(close_piece(cells.arena, start, padding));
            total += piece.advance;
            longest = std::max<size_t>(longest, piece.advance);
        }
        usual_row_ += field.before.size() + (count > 0 ? total / count : usual_value);
        longest_row_ += field.before.size() + longest;
    }
}

void RowPrinter::append(size_t first, size_t end, Scratch& scratch, LineBuffer& out) const {
    Scratch::Parts& parts = *scratch.parts_;
    table_.read(first, end, parts.block);
    parts.start(end - first, fields_.size());
    for (size_t i = 0; i < fields_.size(); i++) {
        const Field& field = fields_[i];
        const ColumnValues& values = parts.block.fields[field.column->field];
        parts.fixed += field.before;
        if (field.column->kind != Column::Kind::key)
            parts.add_numbers(field, values.numbers.data());
        else if (!values.bare.empty())
            parts.add_addresses(field, cells_[i], values);
        else
            parts.add({cells_[i].arena.data(), cells_[i].pieces.data(), values.cells.data()});
    }
    parts.fixed += ending_;
    parts.end_fixed_text();
    parts.write(out);
}

void RowPrinter::write(unsigned jobs, const Sink& sink, const AfterRow& after_row) const {
    struct Batch {
        unsigned worker = 0;
        LineBuffer lines;
    };
    // A batch should fit in a core's cache, and must stay small even if its longest name repeats.
    // Many threads get smaller ones, as each has several in memory.
    constexpr size_t most_bytes = size_t{1} << 21, most_rows = 1024;
    const size_t usual_bytes = size_t{1} << (jobs <= 16 ? 18 : 17);
    const size_t batch_rows =
        std::min({usual_bytes / usual_row_, most_bytes / longest_row_, most_rows}) + 1;
    // The first rows have by far the largest call graphs, so then the batches start small.
    constexpr size_t growth = 16, most_with_graphs = 64;
    std::vector<size_t> starts;
    for (size_t row = 0; row < table_.row_count;
         row += after_row ? std::min(1 + row / growth, most_with_graphs) : batch_rows)
        starts.push_back(row);
    const size_t batches = starts.size();
    starts.push_back(table_.row_count);
    jobs = static_cast<unsigned>(std::clamp<size_t>(batches, 1, jobs));
    // No more than this many are ever made and not yet passed on.
    std::vector<Batch> waiting(2 * size_t{jobs});
    std::vector<Scratch> scratches(jobs);
    LinePool pool(jobs);
    parallel_in_order(
        batches, jobs,
        [&](size_t i, unsigned worker) {
            LineBuffer lines = pool.take(worker);
            if (!after_row)
                append(starts[i], starts[i + 1], scratches[worker], lines);
            std::string text;
            for (size_t row = starts[i]; after_row && row < starts[i + 1]; row++) {
                append(row, row + 1, scratches[worker], lines);
                text.clear();
                after_row(row, worker, text);
                lines << text;
            }
            waiting[i % waiting.size()] = {worker, std::move(lines)};
        },
        [&](size_t i) {
            Batch& batch = waiting[i % waiting.size()];
            sink(batch.lines.view());
            pool.give_back(batch.worker, std::move(batch.lines));
        });
}

}  // namespace perfx
