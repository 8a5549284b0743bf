// node:http2 carries Bedrock's SDK and gRPC. Its calls are not timed, but they must not go unnoticed.

import type { ClientHttp2Session } from 'node:http2'
import { asObject } from '../../support/json.ts'
import { onDemand } from '../../support/on-demand.ts'
import { shared } from '../../support/shared.ts'
import { findWatcher } from './context.ts'
import { wrap } from './wrap.ts'

/** Node does not export the class, so a session is made on a stream that leads nowhere. */
function findSessionPrototype(): ClientHttp2Session {
  const { Duplex } = onDemand('node:stream')
  const createConnection = () => new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() })
  const session = onDemand('node:http2').connect('http://tap.invalid', { createConnection })
  session.on('error', () => {}).destroy()
  return Object.getPrototypeOf(session)
}

/** The session keeps these under symbols of Node's own. */
function readPrivate(session: object, name: string): string {
  const symbol = Object.getOwnPropertySymbols(session).find(({ description }) => description === name)
  return symbol ? String(Reflect.get(session, symbol)) : 'unknown'
}

/** Returns the function that takes the tap off again. */
export function tapHttp2(): () => void {
  const { prototype } = shared('http2', () => ({ prototype: findSessionPrototype() }))
  return wrap(prototype, 'request', (call, args, session) => {
    const headers = asObject(args[0])
    const address = () => `https://${headers[':authority'] ?? readPrivate(session, 'authority')}${headers[':path']}`
    const method = String(headers[':method'] ?? 'GET')
    const found = findWatcher(method, address)
    const handling = found?.watcher.take({
      client: 'http2',
      method,
      url: found.url,
      headers: {},
      body: null,
      rewritable: false,
    })
    // No answer can be given here, but in a replay nothing is sent either.
    if (handling?.canned) throw new Error('This request is not in the recording.')
    return call(...args)
  })
}
