// Finds the process behind a loopback address.

import { readlinkSync } from 'node:fs'
import { join } from 'node:path'
import { listAncestors, listNumbers, readProcess, readText } from './cpu-processes.ts'

export const NAME_THE_PID = "Name the server's process with serverCpu: { pid }."

/** Programs that hold a port for a server that is not their child. Linux cuts a name at 15 characters. */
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

/** The addresses that a host stands for; none unless it is loopback. */
function listAddresses(hostname: string): string[] {
  if (hostname === '[::1]') return [IPV6_LOOPBACK]
  if (/^127(\.\d+){3}$/.test(hostname)) return [toHex(hostname), IPV4_IN_IPV6 + toHex(hostname)]
  if (/^(0\.0\.0\.0|\[::\]|localhost)$/.test(hostname)) return ['127.0.0.1', '[::1]'].flatMap(listAddresses)
  return []
}

/** As the links under /proc/PID/fd name them. */
function listSockets(root: string, addresses: string[], port: number): string[] {
  const rows = ['tcp', 'tcp6'].flatMap((table) => (readText(root, 'net', table) ?? '').split('\n'))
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

/** Workers inherit their parent's socket, and are counted as its descendants. */
function findOwners(root: string, sockets: string[], ownPid: number): number[] {
  const holders = listNumbers(root).filter((pid) => holdsSocket(root, pid, sockets))
  // An init system keeps the socket that it opened for a service, and is the ancestor of everything.
  const ours = listAncestors(root, ownPid)
  const others = holders.filter((pid) => !ours.includes(pid))
  const owners = others.length > 0 ? others : holders
  return owners.filter((pid) => !listAncestors(root, pid).some((ancestor) => owners.includes(ancestor)))
}

/** The pid of the server at `url`, or why it cannot be told. */
export function findListener(root: string, url: URL, ownPid: number): number | string {
  const addresses = listAddresses(url.hostname)
  if (addresses.length === 0)
    return `${url.hostname} is not a loopback address, so the server may be on another machine.`
  const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80))
  const sockets = listSockets(root, addresses, port)
  if (sockets.length === 0)
    return `no process here listens on port ${port}, as when the kernel forwards it to a container. ${NAME_THE_PID}`

  const [pid, ...others] = findOwners(root, sockets, ownPid)
  if (pid === undefined)
    return `port ${port} belongs to another user's process, or to one outside this container. ${NAME_THE_PID}`
  if (others.length > 0) return `processes ${[pid, ...others].join(' and ')} listen on port ${port}. ${NAME_THE_PID}`
  const name = readProcess(root, pid)?.name ?? ''
  if (FORWARDERS.container.test(name))
    return `port ${port} is a container's, and ${name} only forwards it. ${NAME_THE_PID}`
  if (FORWARDERS.proxy.test(name)) return `port ${port} belongs to ${name}, a proxy that only forwards. ${NAME_THE_PID}`
  return pid
}
