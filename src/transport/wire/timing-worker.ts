// Calls are timed here, away from the test's thread: its fake timers, its jsdom and its busy spells.
import { now } from '../../support/clock.ts'
import { serveMethods } from '../../support/thread.ts'
import { closePools } from './connections.ts'
import { timedCall } from './timed-call.ts'

const methods = { now: (_: null) => now(), send: timedCall, closeConnections: (_: null) => closePools() }

export type TimingMethods = typeof methods

serveMethods(methods)
