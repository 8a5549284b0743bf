import { unlessAborted } from '../support/abort.ts'
import { watch } from '../transport/tap/context.ts'
import { tapFetch } from '../transport/tap/fetch.ts'
import type { Watcher } from '../transport/tap/watcher.ts'
import type { ObservePlan } from './plan.ts'
import { type Returned, readReturned } from './returned.ts'

export type AppFunction = (input?: unknown) => unknown

interface Invocation {
  watcher: Watcher
  signal: AbortSignal
  /** An index into the `inputs` option. */
  input: number | undefined
  leaveUnread?: boolean
  onChunk?(): void
}

/** Calls an app's function while `watcher` sees its requests, and reads what it returns. */
export async function invoke(fn: AppFunction, plan: ObservePlan, invocation: Invocation): Promise<Returned> {
  const { watcher, signal, input = 0, leaveUnread, onChunk } = invocation
  const { inputs, scope = 'function' } = plan
  if (signal.aborted) throw signal.reason
  tapFetch()
  const call = async () => {
    const value = await (inputs ? fn(inputs[input]) : fn())
    return readReturned(leaveUnread ? undefined : value, { ...plan, signal, onChunk })
  }
  // A function that never settles must not keep its watcher after the measurement has ended.
  return watch(watcher, scope, () => unlessAborted(call(), signal))
}
