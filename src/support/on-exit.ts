const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

const cleanUps = new Set<() => void>()

function cleanUpAll(): void {
  for (const cleanUp of cleanUps) cleanUp()
}

/** It runs first and only once, so any other listener decides what the signal does, as it would without this one. */
function onSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 0) return
  cleanUpAll()
  process.kill(process.pid, signal)
}

/** Runs `cleanUp` if the process exits, or a signal ends it. Returns the function that takes it back. */
export function onExit(cleanUp: () => void): () => void {
  if (cleanUps.size === 0) {
    process.on('exit', cleanUpAll)
    for (const signal of SIGNALS) process.prependOnceListener(signal, onSignal)
  }
  cleanUps.add(cleanUp)
  return () => {
    if (!cleanUps.delete(cleanUp) || cleanUps.size > 0) return
    process.off('exit', cleanUpAll)
    for (const signal of SIGNALS) process.off(signal, onSignal)
  }
}
