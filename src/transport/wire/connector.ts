import { readFileSync } from 'node:fs'
import type { OnReadOpts, Socket } from 'node:net'
import * as tls from 'node:tls'
import { buildConnector, Client } from 'undici'
import { codeOf, messageOf } from '../../support/errors.ts'
import type { ConnectionOptions, ProxyOptions } from './connection-options.ts'

export type NewConnector = (onread?: OnReadOpts) => buildConnector.connector

/** The CA certificates that Node trusts. A `ca` option replaces them all, so they must be passed along with it. */
function listTrusted(): readonly string[] {
  // Available from Node 22.15.
  const ofThisNode: unknown = Reflect.get(tls, 'getCACertificates')
  if (typeof ofThisNode === 'function') return ofThisNode()
  try {
    return [...tls.rootCertificates, readFileSync(process.env.NODE_EXTRA_CA_CERTS ?? '', 'utf8')]
  } catch {
    return tls.rootCertificates
  }
}

/** Loading the root certificates takes tens of milliseconds, so all connections of a pool share one context. */
function buildDirect({ tls: given }: ConnectionOptions): NewConnector {
  const secureContext = given && tls.createSecureContext({ ...given, ca: given.ca && [...listTrusted(), given.ca] })
  // HTTP/2 is off, because timestamping reads assumes one response at a time on a socket.
  const options = { timeout: 0, autoSelectFamily: true, allowH2: false, ...(given && { secureContext }) }
  return (onread) => buildConnector({ ...options, onread })
}

async function openTunnel(proxy: ProxyOptions, host: string, connect: buildConnector.connector) {
  const client = new Client(proxy.origin, { connect, headersTimeout: 0 })
  try {
    const headers = { host, ...(proxy.login && { 'proxy-authorization': proxy.login }) }
    const { statusCode, socket } = await client.connect({ path: host, headers })
    if (statusCode === 200) return socket as Socket
    socket.on('error', () => {}).destroy()
    throw new Error(`it answered HTTP ${statusCode}`)
  } catch (error) {
    throw new Error(`The proxy at ${proxy.origin} could not open a tunnel: ${messageOf(error) || codeOf(error)}`)
  } finally {
    client.close().catch(() => {})
  }
}

/** This does not use undici's ProxyAgent, which hides its sockets, so their reads could not be timestamped. */
export function buildConnectors(connectionOptions: ConnectionOptions): NewConnector {
  const { proxy } = connectionOptions
  const direct = buildDirect(connectionOptions)
  if (!proxy) return direct
  return () => (options, done) => {
    const isSecure = options.protocol === 'https:'
    const name = options.hostname.includes(':') ? `[${options.hostname}]` : options.hostname
    openTunnel(proxy, `${name}:${options.port || (isSecure ? 443 : 80)}`, direct()).then(
      (httpSocket) => (isSecure ? direct()({ ...options, httpSocket }, done) : done(null, httpSocket)),
      (error: Error) => done(error, null),
    )
  }
}
