import { unlessAborted } from '../support/abort.ts'
import { now } from '../support/clock.ts'
import type { Watcher } from '../transport/tap/watcher.ts'
import type { CallSource } from './call-source.ts'
import type { ObservePlan } from './plan.ts'
import { type Returned, readReturned } from './returned.ts'
import type { RunWindow } from './run-window.ts'

export type AppFunction = (input?: unknown) => unknown

export interface App {
  fn: AppFunction
  plan: ObservePlan
  callSource: CallSource
}

interface Invocation {
  watcher: Watcher
  window: RunWindow
  signal: AbortSignal
  /** An index into the `inputs` option. */
  input: number | undefined
  leaveUnread?: boolean
  onChunk?(): void
  /** Called once the run has ended. Until it resolves, the run still gets the calls whose cause is unknown. */
  linger(): Promise<void>
}

const HUNG = Symbol('hung')

/** Calls an app's function while `watcher` sees its requests, and reads what it returns. */
export async function invoke({ fn, plan, callSource }: App, invocation: Invocation): Promise<Returned> {
  const { watcher, window, signal, input = 0, leaveUnread, onChunk, linger } = invocation
  const { inputs, timeoutMs, settleMs } = plan
  if (signal.aborted) throw signal.reason
  const settled = new AbortController()
  const call = async (): Promise<Returned> => {
    // Each call has its own time limit, so the function's limit counts only the time since its last call.
    const hung = window.idleFor(timeoutMs, settled.signal).then(() => HUNG)
    const value = await Promise.race([inputs ? fn(inputs[input]) : fn(), hung])
    if (value !== HUNG)
      return readReturned(leaveUnread ? undefined : value, {
        ...plan,
        signal,
        onChunk,
        hasOpenCall: window.hasOpenCall,
      })
    const message = `The function did not settle within timeoutMs (${timeoutMs} ms) of its start or its last model call.`
    return { endMs: null, brokeMs: now(), error: { kind: 'timeout', message } }
  }
  return callSource.watch(watcher, async () => {
    const returned = await unlessAborted(call(), signal).finally(() => {
      settled.abort(true)
      window.end(settleMs, signal)
    })
    await unlessAborted(linger(), signal)
    return returned
  })
}
