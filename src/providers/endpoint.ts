import { URL } from 'node:url'
import type { Redact } from '../protocol/decode.ts'
import { withoutRoute } from '../protocol/dialects/index.ts'
import { listPathTokens, listSecrets, maskPath } from '../protocol/secrets.ts'
import { env } from '../support/env.ts'
import { fail } from '../support/errors.ts'
import type { JsonObject } from '../support/json.ts'
import type { Provider } from './provider.ts'
import { redactor } from './redact.ts'

/** Where a server is, and how to be let in. */
export interface Endpoint {
  origin: string
  /** The path under which the server's own routes lie; usually empty. */
  root: string
  /** Where the versioned API may lie below `root`, the likeliest first. */
  apiPaths: [string, ...string[]]
  query: string
  headers: Record<string, string>
  /** The address without credentials or query, for reports and errors. */
  display: string
  /** The same with any token in its path, to tell two apart. */
  address: string
  loopback: boolean
  /** Plain HTTP, or this machine: a daemon of the user's own, which may say who it is. */
  selfHosted: boolean
  lockName: string
  /** Where the key came from, or why none is sent. */
  key: 'option' | 'variable' | 'withheld' | 'none'
  redact: Redact
}

interface Access {
  url?: string
  apiKey?: string
  headers?: Record<string, string>
  body?: JsonObject
}

export const isLoopback = ({ hostname }: URL): boolean =>
  /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(hostname)

/** The same for every spelling of one server's address. */
export const nameLock = (url: URL): string =>
  `server ${isLoopback(url) ? 'loopback' : url.hostname}:${url.port || url.protocol}`

function parseUrl(provider: Provider, address: string): URL {
  const trimmed = address.replace(/^[\s"']+|[\s"']+$/g, '')
  const full = provider.normalizeUrl?.(trimmed) ?? (trimmed.includes('://') ? trimmed : `http://${trimmed}`)
  if (!/^https?:/i.test(full) || !URL.canParse(full)) {
    // The value is not shown, since it may hold a password.
    fail(`The ${provider.label} address is not an http or https URL. Write it like ${provider.defaultUrl}.`)
  }
  const url = new URL(full)
  // These are addresses to listen on. To a client they mean this machine.
  if (url.hostname === '0.0.0.0') url.hostname = '127.0.0.1'
  if (url.hostname === '[::]') url.hostname = '[::1]'
  return url
}

function splitPaths(provider: Provider, url: URL): Pick<Endpoint, 'root' | 'apiPaths'> {
  const given = withoutRoute(url.pathname.replace(/\/+$/, ''))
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

export function resolveEndpoint(provider: Provider, access: Access): Endpoint {
  const fromEnv = provider.urlFromEnv?.()
  const url = parseUrl(provider, access.url ?? fromEnv ?? provider.defaultUrl)

  const envKey = provider.keyVariable && env(provider.keyVariable)
  const mayHaveEnvKey = () =>
    [provider.keyOrigin ?? provider.defaultUrl, fromEnv].some(
      (own) => own && parseUrl(provider, own).origin === url.origin,
    )
  const key = access.apiKey?.trim() || (envKey && mayHaveEnvKey() ? envKey : undefined)

  const login = url.username || url.password ? `${unescaped(url.username)}:${unescaped(url.password)}` : undefined
  const basic = login && `Basic ${Buffer.from(login).toString('base64')}`
  const own = Object.entries(access.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value] as const)
  const headers: Record<string, string> = {
    // Compression would buffer the stream.
    'accept-encoding': 'identity',
    'user-agent': 'inference-budget',
    ...(basic && { authorization: basic }),
    ...(provider.authHeaders?.(key, url.hostname) ?? (key && { authorization: `Bearer ${key}` })),
    ...Object.fromEntries(own),
  }
  const broken = Object.entries(headers).find(
    ([name, value]) => /[^\w!#$%&'*+.^`|~-]/.test(name) || /[^\t -~]/.test(value),
  )
  if (broken)
    fail('The key or a header holds a line break or another character that HTTP cannot carry. Check it for stray text.')

  const loopback = isLoopback(url)
  const paths = splitPaths(provider, url)
  const sensitive = [...own, ...url.searchParams].filter(
    ([name]) => !/^(content-|accept|user-agent$|.*version$)/.test(name),
  )
  return {
    origin: url.origin,
    ...paths,
    query: url.search,
    headers,
    display: url.origin + maskPath(paths.root),
    address: url.origin + paths.root,
    loopback,
    selfHosted: loopback || url.protocol === 'http:',
    lockName: nameLock(url),
    key: key ? (key === envKey ? 'variable' : 'option') : envKey ? 'withheld' : 'none',
    redact: redactor(
      [
        key,
        basic,
        url.username,
        url.password,
        ...sensitive.map(([name, value]) => value || name),
        ...listPathTokens(url.pathname),
        ...listSecrets(access.body ?? {}),
      ].flatMap((s) => s || []),
    ),
  }
}
