/**
 * Every fixed delay of discovery, planning, writing and hooks, each with its reason. The docs quote several of them.
 */

// AWS

/** A listing that starts this soon after a change may not show it yet. */
export const EC2_LAG_MS = 10_000;
/** A read of Auto Scaling that starts this soon after an event may not show it yet. */
export const GROUP_LAG_MS = 20_000;
/** After an edit, AWS has this long to answer a call. Time spent waiting for our own rate limit does not count. */
export const ANSWER_MS = 5000;
/**
 * A node that has gone missing stays this long unless a lookup proves that it is gone, since AWS's lists can be wrong.
 */
export const MISSING_MS = 90_000;
/** A lookup is remembered this long, so that it can correct a listing that was slow or lagged behind it. */
export const LOOKUP_MEMORY_MS = 120_000;
/**
 * After an event we look the instance up once after each of these waits, since AWS may not show the change at first.
 */
export const LOOKS_MS = [0, 1000, 2000, 4000];
/** The wait after a first failed call. It doubles with each further failure. */
export const FIRST_RETRY_MS = 2000;
/** Other calls and probes stop waiting for one that has taken this long. */
export const SLOW_CALL_MS = 500;
/** AWS refuses calls that are signed by a clock this far off, so a working controller's clock is closer than this. */
export const CLOCK_ERROR_MS = 15 * 60_000;

// How often we poll

/** An instance that is about to enter service is read this often, since no event is sure to announce that. */
export const FOLLOW_MS = 5000;
/** While something waits, we check this often: for successors, for old nodes that stop, for a clock that was reset. */
export const WAITING_MS = 10_000;
/** What seldom changes is checked this often: a denied permission, a warm pool, whether an ejected instance is gone. */
export const SELDOM_MS = 300_000;
/** An instance is probed this often while its admission waits for the probe. */
export const PROBE_AGAIN_MS = 1000;
/** Changes are collected for this long, where that saves a write or a call. */
export const GATHER_MS = 1000;
/** Small jobs fall due at multiples of this, so that they share timers and calls. */
export const TICK_MS = 100;

// Instances and hooks

/** A hook times out after 30 s at the least, so one heartbeat can fail without harm. */
export const HEARTBEAT_MS = 12_000;
/**
 * If AWS refuses our calls for this long, the instance is waiting for someone else's hook, whose owner will not wait
 * for us.
 */
export const REFUSED_MS = 10_000;
/** The default of `drain_time`: longer than most requests. */
export const DRAIN_MS = 30_000;
/** The default of `max_wait`: long enough for a replacement to boot. A vacancy counts for as long. */
export const MAX_WAIT_MS = 15 * 60_000;
/** We stop waiting for an instance to terminate this long after its Spot warning or its drain was due to end. */
export const LEAVING_MS = 15 * 60_000;
/** A retirement is forgotten after this. A lifecycle hook can delay an instance's termination for 48 hours. */
export const RETIRED_MS = 49 * 3_600_000;
/**
 * A launch hook is decided only from declarations read at most this long before the launch, or it could miss an edit.
 */
export const SCAN_AGE_MS = 15_000;

// The gateway

/** A write that took longer than this may have been retried inside the gateway, and so may land again. */
export const SLOW_WRITE_MS = 1000;
/** While a write may still land, or the gateway is failing, it is read this often. */
export const RECHECK_MS = 1000;
/** A write has been seen to land 100 s late, so the reads go on for this long. */
export const RECHECK_WINDOW_MS = 120_000;
/**
 * Each write costs etcd the whole document, so additions wait after a write: this long for each node, up to a limit.
 */
export const BATCH_MS = { perNode: 3, longest: 5000 };
/** When nodes flap, writes that only demote or return nodes go out this far apart after the first few. */
export const DEMOTION_GAP_MS = 2000;
/**
 * While the etcd watch or the gateways tell of changes, declarations are still scanned this often, in case they miss
 * one.
 */
export const BACKSTOP_MS = 30_000;
/**
 * We trust a gateway's report that nothing has changed for this long. Its reports are at most 1.5 s apart, unless we
 * slow them.
 */
export const VOUCH_MS = 2500;
/** By this long after our last write, gateways have loaded it and we have read it back. */
export const ECHO_MS = 1000;
/** Even a gateway that is very slow to list is read this often. */
export const LONGEST_SCAN_GAP_MS = 60_000;
/** An upstream is deleted only after it has had no declaration for this long, so that a route can be re-created. */
export const DELETION_MS = 60_000;

// Standalone gateways

/**
 * APISIX reads apisix.yaml once a second, and updates its routes within 0.1 s. So it has applied an edit after this
 * long.
 */
export const REREAD_MS = 1300;
/** A gateway retries a controller at least every 2 s, so any gateway that can reach us has done so within this time. */
export const RECONNECT_MS = 3000;
/** A gateway sends its declarations within this time after it has sent its copies of the upstreams. */
export const DECLARING_MS = 2000;
/**
 * A gateway confirms its declarations each second. If it is silent for this long, the other gateways' declarations win.
 */
export const UNHEARD_MS = 10_000;
/** What a silent gateway declared or named stays for this long, since it may be cut off and still serving. */
export const FORGOTTEN_MS = 24 * 3_600_000;

// Operators

/** A hand-over that takes longer than this is reported as `Stalled`. */
export const STALL_MS = 300_000;
/** A command waits this long for the gateway to confirm it. */
export const CONFIRM_MS = 10_000;
/** A status that the Admin API asks for waits this long for a new declaration. The gateway gives up after 2.5 s. */
export const CATCH_UP_MS = 1500;
/** A preview waits this long for probes and lookups, once the listings have answered. */
export const PREVIEW_MS = 30_000;
/** Commands and previews check this often whether they are done. */
export const CHECK_MS = 20;
