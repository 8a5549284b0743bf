import { onDemand } from './on-demand.ts'

/** Runs `cleanUp` if the process exits or is ended by a signal. Returns the function that cancels this. */
export function onExit(cleanUp: () => void): () => void {
  const signalExit = onDemand('signal-exit')
  const earlier = new Set(signalExit.signals.flatMap((signal) => process.listeners(signal)))
  const cancel = signalExit.onExit(cleanUp)
  // signal-exit ends the process if it sees no other listener. It must run before a `once` listener removes itself.
  for (const signal of signalExit.signals)
    for (const added of process.listeners(signal).filter((listener) => !earlier.has(listener)))
      process.off(signal, added).prependListener(signal, added)
  return cancel
}
