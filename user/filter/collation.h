/* Case-blind collations: the printable ASCII text, if any, that finds other text under each. */
#ifndef BG_COLLATION_H
#define BG_COLLATION_H

#include "key.h"

/* Kept in pinned state, so new ones go last. */
enum bg_collation {
	BG_COLLATION_UNKNOWN, /* any of the others */
	BG_COLLATION_ASCII,   /* only A to Z have another case */
	BG_COLLATION_LOWER,   /* equal in lower case, in any locale */
	BG_COLLATION_SWEDISH, /* latin1_swedish_ci */
	BG_COLLATION_GENERAL, /* utf8mb4_general_ci */
	BG_COLLATION_UNICODE, /* the Unicode Collation Algorithm, without a language's rules */
	BG_COLLATIONS
};

#endif
