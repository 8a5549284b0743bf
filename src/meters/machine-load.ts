// How busy this machine was during a measurement, and how much of that was other programs' doing.

import type { MachineLoad } from '../result/machine-load.ts'
import { sum } from '../stats/summary.ts'
import { now } from '../support/clock.ts'
import { listNumbers, type Process, readKernelFile, readProcess, TICK_MS } from '../support/proc.ts'
import { MIN_BUSY_FRACTION } from './cpu.ts'
import { findPortOwners } from './cpu-listener.ts'

/** A server in a container, behind a gateway or of another user does not show as its port's owner. */
const MODEL_SERVERS = /^(ollama|llama-server|vllm)/i

function readMachine(root: string, atMs: number) {
  const waitedMs = Number(/^some .*total=(\d+)/.exec(readKernelFile(root, 'pressure', 'cpu') ?? '')?.[1]) / 1000
  // The eight states of proc(5). All but idle and iowait count as busy, including the time that a hypervisor took.
  const ticks = (readKernelFile(root, 'stat') ?? '').split(/\s+/, 9).slice(1).map(Number)
  const [allMs, idleMs] = [sum(ticks) * TICK_MS, sum(ticks.slice(3, 5)) * TICK_MS]
  const processes = Number.isNaN(waitedMs) ? [] : listNumbers(root).flatMap((pid) => readProcess(root, pid) ?? [])
  return { atMs, waitedMs, allMs, busyMs: allMs - idleMs, processes }
}

/** The CPU time so far of some processes and of all their descendants, living or not. */
function totalCpuMs(processes: readonly Process[], tops: readonly number[]): number {
  const family = new Set(tops)
  for (const member of family) for (const { pid, parent } of processes) if (parent === member) family.add(pid)
  return sum(processes.map(({ pid, ownMs, reapedMs }) => (family.has(pid) ? ownMs + reapedMs : 0)))
}

function findServers(root: string, url: string, processes: readonly Process[], ownPid: number): number[] {
  const owners = findPortOwners(root, new URL(url), ownPid)
  if (!owners || owners.includes(ownPid)) return []
  const named = processes.filter(({ name }) => MODEL_SERVERS.test(name)).map(({ pid }) => pid)
  return owners.some((pid) => named.includes(pid)) ? owners : [...owners, ...named]
}

const toShare = (value: number) => Number(Math.min(1, Math.max(0, value)).toFixed(3))

/**
 * Starts a reading. The returned function ends it, and is given the addresses that were called meanwhile. It returns
 * `undefined` unless the kernel reports CPU pressure and a server did its work on this machine.
 */
export function watchMachine({ root = '/proc', ownPid = process.pid, clock = now } = {}) {
  const before = readMachine(root, clock())
  return (urls: readonly string[]): MachineLoad | undefined => {
    const after = readMachine(root, clock())
    const [elapsedMs, allMs] = [after.atMs - before.atMs, after.allMs - before.allMs]
    if (!(allMs > 0 && after.waitedMs >= before.waitedMs)) return undefined
    const usedBy = (tops: number[]) => totalCpuMs(after.processes, tops) - totalCpuMs(before.processes, tops)
    const servers = [...new Set(urls)].flatMap((url) => findServers(root, url, after.processes, ownPid))
    // A tunnel or a gateway to another machine is all but idle.
    if (usedBy(servers) <= MIN_BUSY_FRACTION * elapsedMs) return undefined
    return {
      machineWait: toShare((after.waitedMs - before.waitedMs) / elapsedMs),
      otherLoad: toShare((after.busyMs - before.busyMs - usedBy([...servers, ownPid])) / allMs),
    }
  }
}
