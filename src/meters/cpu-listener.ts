// Finds the process behind a loopback address.

import { readlinkSync } from 'node:fs'
import { join } from 'node:path'
import { listAncestors, listNumbers, readKernelFile, readProcess } from '../support/proc.ts'

export const PID_REMEDY = "Name the server's process with serverCpu: { pid }."

/** Programs that forward a port to a server that is not their child. Linux cuts names at 15 characters. */
const FORWARDERS = {
  container: /^(docker-proxy|rootlesskit|rootlessport|slirp4netns|pasta(\..+)?|gvproxy|conmon|kubectl)$/,
  proxy: /^(sshd?|sshd-session|socat|nginx|haproxy|envoy|caddy|traefik|litellm|stunnel4?|systemd-socket-)$/,
}

const LISTENING = '0A'

// Addresses as /proc/net has them on a little-endian machine: in hex, with each four bytes backwards.
const ANY_ADDRESS = /^0+$/
const IPV6_LOOPBACK = '00000000000000000000000001000000'
const IPV4_IN_IPV6 = '0000000000000000FFFF0000'

const toHex = (ipv4: string) => Buffer.from(ipv4.split('.').map(Number).reverse()).toString('hex').toUpperCase()

const portOf = (url: URL) => Number(url.port || (url.protocol === 'https:' ? 443 : 80))

/** The addresses of a loopback host name. Empty for any other host. */
function listAddresses(hostname: string): string[] {
  if (hostname === '[::1]') return [IPV6_LOOPBACK]
  if (/^127(\.\d+){3}$/.test(hostname)) return [toHex(hostname), IPV4_IN_IPV6 + toHex(hostname)]
  if (/^(0\.0\.0\.0|\[::\]|localhost)$/.test(hostname)) return ['127.0.0.1', '[::1]'].flatMap(listAddresses)
  return []
}

/** The sockets that listen on `port`, named as in the links under /proc/PID/fd. */
function listSockets(root: string, addresses: string[], port: number): string[] {
  const rows = ['tcp', 'tcp6'].flatMap((table) => (readKernelFile(root, 'net', table) ?? '').split('\n'))
  return rows.flatMap((row) => {
    const [, local = '', , state, , , , , , inode] = row.trim().split(/\s+/)
    const [address = '', hexPort = ''] = local.split(':')
    const takesOurs = addresses.includes(address) || ANY_ADDRESS.test(address)
    return state === LISTENING && Number.parseInt(hexPort, 16) === port && takesOurs ? `socket:[${inode}]` : []
  })
}

function holdsSocket(root: string, pid: number, sockets: string[]): boolean {
  return listNumbers(root, pid, 'fd').some((file) => {
    try {
      return sockets.includes(readlinkSync(join(root, `${pid}/fd/${file}`)))
    } catch {
      return false
    }
  })
}

/**
 * The visible processes that listen at `url`, or `null` if nothing on this machine does. Workers inherit their parent's
 * socket, and are counted as its descendants.
 */
export function findPortOwners(root: string, url: URL, ownPid: number): number[] | null {
  const addresses = listAddresses(url.hostname)
  const sockets = addresses.length > 0 ? listSockets(root, addresses, portOf(url)) : []
  if (sockets.length === 0) return null
  const holders = listNumbers(root).filter((pid) => holdsSocket(root, pid, sockets))
  // An init system keeps the socket that it opened for a service, so our own ancestors are the last choice.
  const ours = listAncestors(root, ownPid)
  const others = holders.filter((pid) => !ours.includes(pid))
  const owners = others.length > 0 ? others : holders
  return owners.filter((pid) => !listAncestors(root, pid).some((ancestor) => owners.includes(ancestor)))
}

/** The process ID of the server at `url`, or the reason that it cannot be found. */
export function findListener(root: string, url: URL, ownPid: number): number | string {
  if (listAddresses(url.hostname).length === 0)
    return `${url.hostname} is not a loopback address, so the server may be on another machine.`
  const port = portOf(url)
  const owners = findPortOwners(root, url, ownPid)
  if (!owners)
    return `no process here listens on port ${port}, as when the kernel forwards it to a container. ${PID_REMEDY}`

  const [pid, ...others] = owners
  if (pid === undefined)
    return `port ${port} belongs to another user's process, or to one outside this container. ${PID_REMEDY}`
  if (others.length > 0) return `processes ${[pid, ...others].join(' and ')} listen on port ${port}. ${PID_REMEDY}`
  const name = readProcess(root, pid)?.name ?? ''
  if (FORWARDERS.container.test(name))
    return `port ${port} is a container's, and ${name} only forwards it. ${PID_REMEDY}`
  if (FORWARDERS.proxy.test(name)) return `port ${port} belongs to ${name}, a proxy that only forwards. ${PID_REMEDY}`
  return pid
}
