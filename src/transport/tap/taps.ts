import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { onAbort } from '../../support/abort.ts'
import { shared } from '../../support/shared.ts'
import { tapConnections } from './connection-reuse.ts'
import { enterServed } from './context.ts'
import { tapHttp } from './http.ts'
import { tapHttp2 } from './http2.ts'
import { tapUndici } from './undici.ts'

const SERVED = 'http.server.request.start'

function tapServers(): () => void {
  const onServed = (message: unknown) => {
    const { request, response } = message as { request: IncomingMessage; response: ServerResponse }
    enterServed({ port: Number(request.socket?.localPort), path: request.url?.replace(/\?.*/s, '') ?? '', response })
  }
  subscribe(SERVED, onServed)
  return () => unsubscribe(SERVED, onServed)
}

/** Taps every client until `signal` aborts. The taps must come off, because Node's modules outlive a Jest test file. */
export function installTaps(signal: AbortSignal): void {
  const taps = shared('taps', () => ({ users: 0, undo: [] as (() => void)[] }))
  if (taps.users++ === 0) taps.undo = [tapHttp(), tapHttp2(), tapUndici(), tapConnections(), tapServers()]
  onAbort([signal], () => {
    if (--taps.users === 0) for (const untap of taps.undo) untap()
  })
}
