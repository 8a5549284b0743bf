import type { Exchange } from '../protocol/exchange.ts'
import { listAncestors, type Process, readProcess } from '../support/proc.ts'
import { roundMs } from '../support/round-ms.ts'
import { findListener, PID_REMEDY } from './cpu-listener.ts'
import { findSame, readTree, usedBetween } from './cpu-usage.ts'
import type { Meter } from './meter.ts'

/** A process that is busy for less than this fraction of a call is not the one that runs the model. */
export const MIN_BUSY_FRACTION = 0.05

/** Reads `serverCpuMs`: the CPU time of a server's process and all its descendants. It is for one call at a time. */
class CpuMeter implements Meter {
  /** The reason for the most recent `null` reading. */
  reason: string | null = null
  readonly pid: number
  #root: string
  #server: Process
  #hasWorked = false

  constructor(root: string, server: Process) {
    this.pid = server.pid
    this.#root = root
    this.#server = server
  }

  start(): (call: Pick<Exchange, 'endMs'>) => { serverCpuMs: number | null } {
    const before = readTree(this.#root, [this.#server])
    return ({ endMs }) => {
      // Start from every earlier process, so that one whose parent has exited is still counted.
      const after = readTree(this.#root, before.values())
      const { pid, name } = this.#server
      if (!findSame(after, this.#server)) return this.#lack(`the server's process, ${pid}, has ended.`)
      const usedMs = usedBetween(before, after)
      if (usedMs === null)
        return this.#lack('a child of the server ended during a call, and its CPU time went with it.')
      // After the process has been busy once, a low reading is trusted.
      this.#hasWorked ||= usedMs > MIN_BUSY_FRACTION * endMs
      if (this.#hasWorked) return { serverCpuMs: roundMs(usedMs) }
      return this.#lack(
        `process ${pid} (${name}) was all but idle during a call, so it only forwards, or a GPU does the work. ${PID_REMEDY}`,
      )
    }
  }

  #lack(reason: string): { serverCpuMs: null } {
    this.reason = reason
    return { serverCpuMs: null }
  }
}

/**
 * Creates a meter for the process `pid`, or else the one that listens at `url`. `reason` is printed after "not
 * measured: ".
 */
export function cpuMeter(
  target: { url: string | URL; pid?: number },
  { root = '/proc', platform = String(process.platform), ownPid = process.pid } = {},
): { meter: CpuMeter; reason: null } | { meter: null; reason: string } {
  const refuse = (reason: string) => ({ meter: null, reason })
  if (platform !== 'linux') return refuse(`a server's CPU time can be read only on Linux, and this is ${platform}.`)
  const pid = target.pid ?? findListener(root, new URL(target.url), ownPid)
  if (typeof pid === 'string') return refuse(pid)
  const server = readProcess(root, pid)
  if (!server) return refuse(`there is no process ${pid}, or it is hidden from this user.`)
  if (pid === ownPid)
    return refuse('the server runs in the process that measures it, so their CPU times cannot be told apart.')
  if (listAncestors(root, ownPid).includes(pid))
    return refuse(`process ${pid} started the one that measures, so their CPU times cannot be told apart.`)
  return { meter: new CpuMeter(root, server), reason: null }
}
