// Importing this gives branches, calls and loops their gradients. Whatever starts a recorder must import it. A page that
// only runs models then ships none of this.

import "./branches.ts";
import "./calls.ts";
import "./loops.ts";
