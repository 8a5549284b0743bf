// Bedrock's SDK and gRPC use node:http2. Its calls are not timed, but they are reported as unseen.

import type { ClientHttp2Session } from 'node:http2'
import { asObject } from '../../support/json.ts'
import { onDemand } from '../../support/on-demand.ts'
import { shared } from '../../support/shared.ts'
import { findWatcher } from './context.ts'
import { wrap } from './wrap.ts'

/** Node does not export the session class, so this creates a session on a dummy stream. */
function findSessionPrototype(): ClientHttp2Session {
  const { Duplex } = onDemand('node:stream')
  const createConnection = () => new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() })
  const session = onDemand('node:http2').connect('http://tap.invalid', { createConnection })
  session.on('error', () => {}).destroy()
  return Object.getPrototypeOf(session)
}

/** Reads a field that Node or undici stores under a private symbol. */
function readPrivate(session: object, name: string): unknown {
  const symbol = Object.getOwnPropertySymbols(session).find(({ description }) => description === name)
  return symbol && Reflect.get(session, symbol)
}

export function tapHttp2(): () => void {
  const { prototype } = shared('http2', () => ({ prototype: findSessionPrototype() }))
  return wrap(prototype, 'request', (call, args, session) => {
    // The session belongs to an undici client, whose own tap has seen the request.
    if (readPrivate(session, 'client')) return call(...args)
    const headers = asObject(args[0])
    const address = () =>
      `https://${headers[':authority'] ?? readPrivate(session, 'authority') ?? 'unknown'}${headers[':path']}`
    const method = String(headers[':method'] ?? 'GET')
    const found = findWatcher(method, address)
    const request = { client: 'http2', method, headers: {}, body: null, rewritable: false } as const
    const handling = found?.watcher.take({ ...request, url: found.url })
    // This tap cannot give a response, but a replay must not send the request.
    if (handling?.canned) throw new Error('This request is not in the recording.')
    return call(...args)
  })
}
