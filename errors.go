package headroom

import "github.com/headroom/headroom/transport"

// An Error ends a call that has no response to return. It says why, after how many attempts, and
// whether the request may have run. See [transport.Error].
type Error = transport.Error

// ErrAttemptTimeout is the cause of an attempt that ran past [WithAttemptTimeout].
var ErrAttemptTimeout = transport.ErrAttemptTimeout
