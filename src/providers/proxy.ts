import { URL } from 'node:url'
import { env } from '../support/env.ts'
import { fail } from '../support/errors.ts'

export const isLoopback = ({ hostname }: URL): boolean =>
  /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(hostname)

export const readPort = ({ port, protocol }: URL): number => Number(port || (protocol === 'https:' ? 443 : 80))

const variable = (name: string) => env(name) ?? env(name.toUpperCase())

/** Writes an entry's IPv6 address as a URL does: in brackets, and in its shortest form. Other entries are unchanged. */
function normalizeIpv6(entry: string): string {
  const [, address = entry, port = ''] = /^\[(.*)\](:\d+)?$/.exec(entry) ?? []
  const url = `http://[${address}]`
  return URL.canParse(url) ? new URL(url).hostname + port : entry
}

function isExempt(target: URL): boolean {
  const entries = (variable('no_proxy') ?? '').toLowerCase().split(/[\s,]+/)
  return entries.some((entry) => {
    const [, host = '', port] = /^(?:\*?\.)?(.*?)(?::(\d+))?$/.exec(normalizeIpv6(entry)) ?? []
    const isHost = host === '*' || target.hostname === host || target.hostname.endsWith(`.${host}`)
    return host !== '' && isHost && (!port || Number(port) === readPort(target))
  })
}

/** The proxy that the environment names for an address. A server on this machine never goes through one. */
export function proxyFromEnv(target: URL): string | undefined {
  if (isLoopback(target) || isExempt(target)) return undefined
  return (target.protocol === 'https:' ? variable('https_proxy') : undefined) ?? variable('http_proxy')
}

export function resolveProxy(option: string | boolean | undefined, target: URL): URL | undefined {
  const address = option === true ? proxyFromEnv(target) : option
  if (!address) return undefined
  const full = address.includes('://') ? address.trim() : `http://${address.trim()}`
  if (/^https?:/i.test(full) && URL.canParse(full)) return new URL(full)
  // The value is not shown, because it may contain a password.
  const source = option === true ? 'The proxy in HTTPS_PROXY or HTTP_PROXY' : '"proxy"'
  return fail(
    `${source} is not an http or https address. Write it like http://proxy.example:3128; SOCKS is not supported.`,
  )
}
