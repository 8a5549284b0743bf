import { URL } from 'node:url'
import type { Redact } from '../protocol/decode.ts'
import { withoutRoute } from '../protocol/dialects/index.ts'
import { redactor } from '../protocol/privacy/redact.ts'
import { listPathTokens, listSecrets, maskPath } from '../protocol/privacy/secrets.ts'
import { env } from '../support/env.ts'
import { fail } from '../support/errors.ts'
import type { JsonObject } from '../support/json.ts'
import type { ConnectionOptions, Tls } from '../transport/wire/connection-options.ts'
import type { Provider } from './provider.ts'
import { isLoopback, proxyFromEnv, resolveProxy } from './proxy.ts'

/** A server's resolved address and credentials. */
export interface Endpoint {
  origin: string
  /** The path prefix of all the server's routes. It is usually empty. */
  root: string
  /** The possible paths of the versioned API below `root`, most likely first. */
  apiPaths: [string, ...string[]]
  query: string
  headers: Record<string, string>
  /** The address without credentials or query, for reports and errors. */
  display: string
  /** Like `display`, but with any token in the path unmasked. Use it only to tell servers apart. */
  address: string
  loopback: boolean
  connectionOptions: ConnectionOptions
  /** True if the environment names a proxy for this address, but the `proxy` option was not given. */
  skipsProxy: boolean
  /** True for plain HTTP or loopback: probably the user's own server, which can be asked for its identity. */
  selfHosted: boolean
  lockName: string
  /** Where the key came from, or why none is sent. */
  key: 'option' | 'variable' | 'withheld' | 'none'
  redact: Redact
  /** Redacts a stored answer. It ignores short keys such as "ollama", which are also ordinary words. */
  redactAnswer: Redact
}

interface EndpointOptions {
  url?: string
  apiKey?: string
  headers?: Record<string, string>
  body?: JsonObject
  proxy?: string | boolean
  tls?: Tls
}

/** Returns the same lock name for every spelling of a server's address. */
export const serverLockName = (url: URL): string =>
  `server ${isLoopback(url) ? 'loopback' : url.hostname}:${url.port || url.protocol}`

function parseUrl(provider: Provider, address: string): URL {
  const trimmed = address.replace(/^[\s"']+|[\s"']+$/g, '')
  const full = provider.normalizeUrl?.(trimmed) ?? (trimmed.includes('://') ? trimmed : `http://${trimmed}`)
  if (!/^https?:/i.test(full) || !URL.canParse(full)) {
    // The value is not shown, because it may contain a password.
    fail(`The ${provider.label} address is not an http or https URL. Write it like ${provider.defaultUrl}.`)
  }
  const url = new URL(full)
  // These are addresses to listen on. For a client they mean this machine.
  if (url.hostname === '0.0.0.0') url.hostname = '127.0.0.1'
  if (url.hostname === '[::]') url.hostname = '[::1]'
  return url
}

function splitPaths(provider: Provider, url: URL): Pick<Endpoint, 'root' | 'apiPaths'> {
  const given = withoutRoute(url.pathname.replace(/\/+$/, ''))
  if (provider.apiPath) {
    const [, root = '', version] = /^(.*?)(\/v1(?:alpha|beta\d?)?(?:\/projects\/.*)?|\/v\d\/ai)?$/.exec(given) ?? []
    return { root, apiPaths: [version ?? provider.apiPath] }
  }
  const root = given.replace(/\/v1$/, '')
  if (!provider.urlIsApi) return { root: provider.normalizeUrl ? root.replace(/\/api$/, '') : root, apiPaths: ['/v1'] }
  return { root, apiPaths: root === '' || root !== given ? ['/v1'] : ['', '/v1'] }
}

function unescaped(part: string): string {
  try {
    return decodeURIComponent(part)
  } catch {
    return part
  }
}

type Header = [name: string, value: string]

const MIN_KEY_LENGTH = 12

/** Builds the redactor on first use, because most calls have nothing to redact. */
function lazily(make: () => Redact): Redact {
  let redact: Redact | undefined
  return (text) => {
    redact ??= make()
    return redact(text)
  }
}

function basicLogin({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined
  return `Basic ${Buffer.from(`${unescaped(username)}:${unescaped(password)}`).toString('base64')}`
}

export function resolveEndpoint(provider: Provider, access: EndpointOptions): Endpoint {
  const fromEnv = provider.urlFromEnv?.()
  const url = parseUrl(provider, access.url ?? fromEnv ?? provider.defaultUrl)

  const envKey = provider.keyFromEnv?.() ?? (provider.keyVariable && env(provider.keyVariable))
  const envHeaders = Object.entries(provider.headersFromEnv?.() ?? {}).filter((pair): pair is Header => !!pair[1])
  const ownUrls = [provider.keyOrigin ?? provider.defaultUrl, fromEnv]
  const isOwnAddress = () => ownUrls.some((own) => own && parseUrl(provider, own).origin === url.origin)
  const givenKey = access.apiKey?.trim()
  const key = givenKey || (envKey && isOwnAddress() ? envKey : undefined)
  // An explicit key replaces a token from the environment.
  const inherited = envHeaders.filter(([name]) => isOwnAddress() && !(givenKey && name === 'authorization'))

  const basic = basicLogin(url)
  const proxy = resolveProxy(access.proxy, url)
  const proxyLogin = proxy && basicLogin(proxy)
  const own = Object.entries(access.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value] as const)
  const headers: Record<string, string> = {
    // Compression would buffer the stream.
    'accept-encoding': 'identity',
    'user-agent': 'inference-budget',
    ...Object.fromEntries(inherited),
    ...(basic && { authorization: basic }),
    ...(provider.authHeaders?.(key, url.hostname) ?? (key && { authorization: `Bearer ${key}` })),
    ...Object.fromEntries(own),
  }
  const broken = Object.entries(headers).find(
    ([name, value]) => /[^\w!#$%&'*+.^`|~-]/.test(name) || /[^\t -~]/.test(value),
  )
  if (broken)
    fail('The key or a header holds a line break or another character that HTTP cannot carry. Check it for stray text.')

  // Through a remote proxy, a loopback address means the proxy's machine.
  const loopback = isLoopback(url) && (!proxy || isLoopback(proxy))
  const paths = splitPaths(provider, url)
  const sensitive = [...inherited, ...own, ...url.searchParams].filter(
    ([name]) => !/^(content-|accept|user-agent$|.*version$)/.test(name),
  )
  const secrets = [
    key,
    basic,
    proxyLogin,
    proxy?.password,
    url.username,
    url.password,
    ...sensitive.map(([name, value]) => value || name),
    ...listPathTokens(url.pathname),
    ...listSecrets(access.body ?? {}),
  ].flatMap((secret) => secret || [])
  return {
    origin: url.origin,
    ...paths,
    query: url.search,
    headers,
    display: url.origin + maskPath(paths.root),
    address: url.origin + paths.root,
    loopback,
    connectionOptions: { proxy: proxy && { origin: proxy.origin, login: proxyLogin }, tls: access.tls },
    skipsProxy: access.proxy === undefined && proxyFromEnv(url) !== undefined,
    selfHosted: loopback || url.protocol === 'http:',
    lockName: serverLockName(url),
    key: key ? (key === envKey ? 'variable' : 'option') : envKey ? 'withheld' : 'none',
    redact: lazily(() => redactor(secrets)),
    redactAnswer: lazily(() => redactor(secrets, MIN_KEY_LENGTH)),
  }
}
