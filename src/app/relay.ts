import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { URL } from 'node:url'
import * as v from 'valibot'
import { codeOf, fail } from '../support/errors.ts'
import { asObject, isObject } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import { shared } from '../support/shared.ts'
import { matching, strict, validate, wholeNumber } from '../support/validate.ts'
import { cannedRefusal } from '../transport/tap/canned.ts'
import { type RelayListener, relayRequest, type Upstream } from '../transport/tap/relayed.ts'

/** The options of `startRelay`. */
export interface RelayOptions {
  /**
   * The model server that gets the backend's requests, or one for each provider: `openai`, `anthropic`, `gemini`,
   * `ollama`, or a name of your own, which is served at `url/name`. It is not needed with `fake` or in a replay.
   */
  to?: string | Record<string, string>
  /** The loopback port to listen on. @default any free port */
  port?: number
}

/** A running relay. Close it when the tests end, or declare it with `await using`. */
export interface Relay extends AsyncDisposable {
  /** The relay's address, such as `http://127.0.0.1:41234`. */
  url: string
  /** The base-URL variables of the common SDKs, for the backend's environment. It holds no key. */
  env: Record<string, string>
  /** Drops the open connections and frees the port. */
  close(): Promise<void>
}

type RelayState = { hasUpstream: boolean; listener?: RelayListener }

/** The running relays, by their addresses. */
const relays = () => shared('relays', () => new Map<unknown, RelayState>())

export const findRelay = (relay: unknown): RelayState | undefined => relays().get(asObject(relay).url)

const BASE_URL_VARIABLES = {
  openai: ['OPENAI_BASE_URL', 'OPENAI_API_BASE'],
  anthropic: ['ANTHROPIC_BASE_URL', 'ANTHROPIC_API_URL', 'ANTHROPIC_API_BASE'],
  gemini: ['GOOGLE_GEMINI_BASE_URL', 'GEMINI_API_BASE'],
  ollama: ['OLLAMA_HOST', 'OLLAMA_BASE_URL', 'OLLAMA_API_BASE'],
}

/** Stands for the server in results when `to` names none. Nothing is ever sent to it. */
const NO_SERVER = 'http://relay.invalid'

/** The full stop keeps the value, which may hold a password, out of the message. */
export const serverAddress = matching<string>(
  "an http or https address with no login or query, such as 'http://127.0.0.1:8000'.",
  (value) => typeof value === 'string' && /^https?:\/\/[^/@?#\s]+(\/[^?#\s]*)?$/i.test(value) && URL.canParse(value),
)

const addressByName = v.record(
  v.pipe(v.string(), v.regex(/^[\w-]+$/, 'must be a name of letters and digits')),
  serverAddress,
)

const schema = strict({
  to: v.optional(v.lazy((to) => (isObject(to) && Object.keys(to).length > 0 ? addressByName : serverAddress))),
  port: v.optional(wholeNumber(0, 65_535), 0),
})

/** A server's address without a final /v1, which the SDKs add themselves. */
const findRoot = (address: string) => new URL(address).href.replace(/(\/v1)?\/*$/, '')

const findAddress = (to: RelayOptions['to'], name: string) =>
  typeof to === 'object' ? new Map(Object.entries(to)).get(name) : to

/** Every provider gets its variables, even one that `to` leaves out, so that none of its calls can go unnoticed. */
function buildEnv(url: string, to: RelayOptions['to']): Record<string, string> {
  // An address with any other path, such as /v1beta/openai, is already the whole base of an OpenAI-compatible API.
  const needsVersion = /^(\/|.*\/v1\/*)$/.test(new URL(findAddress(to, 'openai') ?? NO_SERVER).pathname)
  return Object.fromEntries(
    Object.entries(BASE_URL_VARIABLES).flatMap(([name, variables]) => {
      const base = `${url}${typeof to === 'object' ? `/${name}` : ''}${name === 'openai' && needsVersion ? '/v1' : ''}`
      return variables.map((variable) => [variable, base])
    }),
  )
}

/** Only the request's path and query are used, so no request can choose a server that `to` does not name. */
function findUpstream(to: RelayOptions['to'], target: string): Upstream {
  if (!target.startsWith('/'))
    return { url: new URL(NO_SERVER), refusal: cannedRefusal('The relay is not a proxy. Use it as a base URL.') }
  // Parsing resolves any "..", which could otherwise leave the server's path.
  const { pathname, search } = new URL(NO_SERVER + target)
  const [, name = ''] = typeof to === 'object' ? pathname.split('/') : []
  const address = findAddress(to, name)
  // The AI SDK expects ANTHROPIC_BASE_URL to end in /v1, and Anthropic's own SDKs expect it not to.
  const path = pathname.slice(name ? name.length + 1 : 0).replace(/^\/messages$/, '/v1/messages')
  const url = new URL(findRoot(address ?? NO_SERVER) + path + search)
  if (address) return { url }
  return { url, refusal: cannedRefusal(`The relay has no server for this request. Add one to "to" in startRelay().`) }
}

/**
 * Starts a loopback server that stands between a backend in another process and its model server. Start the backend
 * with `relay.env`, and pass `relay` to `observe` or `compare`, which then see the backend's model calls.
 *
 * @example
 * const relay = await startRelay({ to: 'http://127.0.0.1:11434' })
 * const backend = spawn('uvicorn', ['app:app'], { env: { ...process.env, ...relay.env } })
 * const result = await observe(() => fetch('http://127.0.0.1:8000/chat'), { relay })
 */
export async function startRelay(options: RelayOptions = {}): Promise<Relay> {
  const { to, port } = validate(schema, options, 'startRelay()')
  const state: RelayState = { hasUpstream: to !== undefined }
  // The relay has no time limits, so that only the backend and its server decide when a connection ends.
  const server = onDemand('node:http').createServer({ keepAliveTimeout: 0, requestTimeout: 0 })
  server.on('request', (incoming, outgoing) => {
    const upstream = findUpstream(to, incoming.url ?? '')
    relayRequest({ incoming, outgoing }, upstream, state.listener).catch(() => outgoing.destroy())
  })
  await once(server.listen({ host: '127.0.0.1', port }), 'listening').catch((error: unknown) =>
    fail(`The relay cannot listen on port ${port} (${codeOf(error)}). Choose another port, or leave out "port".`),
  )
  // A relay that nobody closes must not keep a test run alive.
  server.unref()
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  relays().set(url, state)
  async function close(): Promise<void> {
    if (!server.listening) return
    relays().delete(url)
    server.close().closeAllConnections()
    await once(server, 'close')
  }
  return { url, env: buildEnv(url, to), close, [Symbol.asyncDispose]: close }
}
