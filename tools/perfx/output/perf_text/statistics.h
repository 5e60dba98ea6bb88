// SPDX-License-Identifier: GPL-2.0
// `report --stats`: how many records of each type, and how many samples of each event.
#pragma once

#include "analysis/query/profile.h"
#include "output/views/document.h"

namespace perfx {

std::string statistics_text(const Recording& recording, const Profile& profile);

// One table for the whole recording, whose event is "", and one for each event.
Document statistics_document(const Recording& recording, const Profile& profile);

}  // namespace perfx
