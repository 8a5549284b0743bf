import type { Exchange } from '../protocol/exchange.ts'
import type { Readings } from '../result/metrics/call-facts.ts'

/** Measures a resource of the server's machine, such as CPU time or energy, during a call. */
export interface Meter {
  /** Starts a reading. The returned function ends it, and is given the call that was made meanwhile. */
  start(): (exchange: Exchange) => Readings | Promise<Readings>
}
