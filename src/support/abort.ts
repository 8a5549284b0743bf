import { setMaxListeners } from 'node:events'

/** Calls `listener` when any signal aborts, at once if one has. Returns the function that stops listening. */
export function onAbort(signals: (AbortSignal | null | undefined)[], listener: (reason: unknown) => void): () => void {
  const stops = signals.flatMap((signal) => {
    if (!signal) return []
    const notify = () => listener(signal.reason)
    if (signal.aborted) notify()
    else signal.addEventListener('abort', notify, { once: true })
    return [() => signal.removeEventListener('abort', notify)]
  })
  return () => {
    for (const stop of stops) stop()
  }
}

/** Settles as `promise` does, or rejects as soon as `signal` aborts. */
export function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = onAbort([signal], reject)
    promise.then(resolve, reject).finally(stop)
  })
}

/** Turns off Node's listener-leak warning, for a signal that every call in flight listens to. */
export function allowManyListeners(signal: AbortSignal): void {
  try {
    setMaxListeners(0, signal)
  } catch {
    // Node refuses jsdom's signals, which have no limit.
  }
}
