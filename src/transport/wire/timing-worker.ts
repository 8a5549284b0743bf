// Calls are timed in this worker, so that a test's fake timers, jsdom and CPU use cannot affect them.
import { clockZero, sleep } from '../../support/clock.ts'
import { serveMethods } from '../../support/threads/thread.ts'
import { closePools, type Destination, findPool } from './connections.ts'
import { timedCall } from './timed-call.ts'

const methods = {
  clockZero: (_: null) => clockZero(),
  send: timedCall,
  awaitTrial: (destination: Destination) => sleep(findPool(destination).trialMs),
  closeConnections: (_: null) => closePools(),
}

export type TimingMethods = typeof methods

serveMethods(methods, closePools)
