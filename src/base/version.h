/* The release that this tree builds. */
#pragma once

#define SKIFF_VERSION "0.2.0"
