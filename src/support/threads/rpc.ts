import { createBirpc } from 'birpc'
import { InferenceBudgetError, messageOf } from '../errors.ts'

export type Methods = Record<string, (argument: never) => unknown>

/** A worker, a message port, or anything else that sends and receives messages as they do. */
interface Port {
  postMessage(message: unknown): void
  on(event: 'message', listener: (message: unknown) => void): unknown
}

/** A connection to another thread or process, whose methods are `Theirs`. */
export interface Rpc<Theirs extends Methods> {
  call<K extends keyof Theirs & string>(
    method: K,
    argument: Parameters<Theirs[K]>[0],
  ): Promise<Awaited<ReturnType<Theirs[K]>>>
  /** True if it is open and no call is in progress. */
  isIdle(): boolean
  /** Rejects the calls in progress, and all later ones, with `reason`. */
  close(reason: Error): void
}

/** Serves `ours` on `port`, and returns the means to call the other side. */
export function connectRpc<Theirs extends Methods>(port: Port, ours: Methods = {}): Rpc<Theirs> {
  const rpc = createBirpc<Methods, Methods, false>(ours, {
    post: (message) => port.postMessage(message),
    on: (listener) => void port.on('message', listener),
    // Only an error's message is sent, since JSON cannot hold an error. It is in the field `e`.
    serialize: (message) => (message.e ? { ...message, e: { message: messageOf(message.e) } } : message),
    deserialize: (message) => (message.e ? { ...message, e: new InferenceBudgetError(message.e.message) } : message),
    // A result that cannot be sent rejects the call, and does not crash the side that computed it.
    onGeneralError: (_error, answeredMethod) => answeredMethod !== undefined,
    proxify: false,
    timeout: -1,
  })
  let closedBy: Error | undefined
  let pending = 0
  return {
    call(method, argument) {
      if (closedBy) return Promise.reject(closedBy)
      pending++
      return rpc.$callOptional(method, argument as never).finally(() => pending--) as Promise<never>
    },
    isIdle: () => !closedBy && pending === 0,
    close(reason) {
      closedBy ??= reason
      rpc.$rejectPendingCalls(({ reject }) => reject(closedBy))
    },
  }
}
