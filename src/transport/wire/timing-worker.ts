// Calls are timed in this worker, so that a test's fake timers, jsdom and CPU use cannot affect them.
import { clockZero, sleep } from '../../support/clock.ts'
import { serveMethods } from '../../support/threads/thread.ts'
import { betweenReads } from './between-reads.ts'
import { closePools, type Destination, findPool } from './connections.ts'
import { timedCall } from './timed-call.ts'

/** Waits for the queued calls to start, so that none can open a socket afterwards. */
async function closeConnections(): Promise<void> {
  await new Promise<void>((resolve) => betweenReads(resolve))
  await closePools()
}

const methods = {
  clockZero: (_: null) => clockZero(),
  send: timedCall,
  awaitTrial: (destination: Destination) => sleep(findPool(destination).trialMs),
  closeConnections: (_: null) => closeConnections(),
}

export type TimingMethods = typeof methods

serveMethods(methods, closeConnections)
