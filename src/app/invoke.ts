import { unlessAborted } from '../support/abort.ts'
import type { Watcher } from '../transport/tap/watcher.ts'
import type { CallSource } from './call-source.ts'
import type { ObservePlan } from './plan.ts'
import { type Returned, readReturned } from './returned.ts'

export type AppFunction = (input?: unknown) => unknown

export interface App {
  fn: AppFunction
  plan: ObservePlan
  callSource: CallSource
}

interface Invocation {
  watcher: Watcher
  signal: AbortSignal
  /** An index into the `inputs` option. */
  input: number | undefined
  leaveUnread?: boolean
  onChunk?(): void
}

/** Calls an app's function while `watcher` sees its requests, and reads what it returns. */
export async function invoke({ fn, plan, callSource }: App, invocation: Invocation): Promise<Returned> {
  const { watcher, signal, input = 0, leaveUnread, onChunk } = invocation
  if (signal.aborted) throw signal.reason
  const call = async () => {
    const value = await (plan.inputs ? fn(plan.inputs[input]) : fn())
    return readReturned(leaveUnread ? undefined : value, { ...plan, signal, onChunk })
  }
  // A function that never settles must not keep its watcher after the measurement has ended.
  return callSource.watch(watcher, () => unlessAborted(call(), signal))
}
