import { bodyText } from '../protocol/exchange.ts'
import { fail } from '../support/errors.ts'
import { asObject, parseJson } from '../support/json.ts'
import { plain } from '../support/text.ts'
import type { Send } from '../transport/wire/timed-client.ts'
import type { Endpoint } from './endpoint.ts'
import type { Probe, Provider } from './provider.ts'

const PROBE_TIMEOUT_MS = 10_000

/** A local server accepts a connection at once or never. A hosted API may need longer for DNS and TLS. */
export const connectTimeoutMs = ({ origin, connectionOptions }: Endpoint): number =>
  origin.startsWith('https:') || connectionOptions.proxy ? 8000 : 1400

export const JSON_BODY = { 'content-type': 'application/json' }

export function pathOn({ root, query }: Endpoint, route: string): string {
  return root + route + (route.includes('?') ? query.replace('?', '&') : query)
}

/** Remedies by Node's error message, for failures that starting a server would not fix. */
const REMEDIES: [RegExp, string][] = [
  [/HTTP 407/, "Put the proxy's login in its address: http://user:password@host:port."],
  [/^The proxy/, 'Check `proxy`, and that the proxy lets this host and port through.'],
  [
    /certificate required|bad certificate|unknown ca/i,
    'It wants a client certificate that it trusts: give one in `tls: { cert, key }`.',
  ],
  [
    /self.signed|unable to (verify|get( local)? issuer)/i,
    "Node does not trust its certificate: name the authority's file in `tls: { ca }`, or in NODE_EXTRA_CA_CERTS.",
  ],
  [/certificate has expired|not yet valid/i, "Renew its certificate, or check this machine's clock."],
  [/altnames/i, 'Its certificate is for another name: use that one in `url`.'],
  [/wrong version number|packet length too long/i, 'It does not speak TLS: write http:// in `url`.'],
  [/ENOTFOUND|EAI_AGAIN/, 'The name was not found: check its spelling, and the network.'],
]

const USE_PROXY = " This machine's variables name a proxy, which is not used unless you pass `proxy: true`."

function describeUnreachable(cause: string, { label, startHint }: Provider, { display, skipsProxy }: Endpoint): string {
  const hint = skipsProxy ? USE_PROXY : ''
  if (/^(?!The proxy).*(ECONNREFUSED|EHOSTUNREACH|ENETUNREACH|EADDRNOTAVAIL|ETIMEDOUT)|^No connection/.test(cause))
    return `No ${label} server answered at ${display} (${cause}). ${startHint}${hint}`
  const [, remedy = ''] = REMEDIES.find(([pattern]) => pattern.test(cause)) ?? []
  return `The connection to the ${label} server at ${display} failed (${cause}). ${remedy}`.trim() + hint
}

/** With `mustReach`, the first probe throws a "no server" error if it cannot connect. */
export function prober(send: Send, provider: Provider, endpoint: Endpoint, timeoutMs: number, mustReach: boolean) {
  let first = mustReach
  let fake = false
  const probe: Probe = async (route, body) => {
    const { exchange, headers } = await send({
      origin: endpoint.origin,
      connectionOptions: endpoint.connectionOptions,
      path: pathOn(endpoint, route),
      headers: { ...(body && JSON_BODY), ...endpoint.headers },
      body: body && JSON.stringify(body),
      timeoutMs: Math.min(Math.max(timeoutMs, 1500), PROBE_TIMEOUT_MS),
      connectTimeoutMs: connectTimeoutMs(endpoint),
    })
    const { status, failure } = exchange
    if (first && status === null && failure?.kind === 'network') {
      const cause = plain(endpoint.redact(failure.message)).trim().replace(/\.$/, '')
      fail(describeUnreachable(cause, provider, endpoint))
    }
    first = false
    fake ||= exchange.fake !== undefined
    const json = asObject(parseJson(bodyText(exchange)))
    return { status, json, ok: status === 200, software: headers.server ?? '' }
  }
  return { probe, sawFake: () => fake }
}
