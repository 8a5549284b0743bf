import { join } from 'node:path'
import { listFolder, readKernelFile } from '../support/proc.ts'
import type { Meter } from './meter.ts'

const microjoules = (folder: string, file: string) => Number.parseInt(readKernelFile(folder, file) ?? '', 10)

/** The other zones (core, uncore, psys) overlap the packages, so adding them would count energy twice. */
const packageCounters = (root: string): string[] =>
  listFolder(root)
    .filter((name) => /^intel-rapl:\d+$/.test(name) && readKernelFile(root, name, 'name')?.startsWith('package'))
    .map((name) => join(root, name))

/** A meter on the CPU packages' RAPL counters, or `null` where they cannot be read (usually: unless root). */
export function raplMeter(root = '/sys/class/powercap'): Meter | null {
  const folders = packageCounters(root)
  const sample = () => folders.map((folder) => microjoules(folder, 'energy_uj'))
  if (folders.length === 0 || sample().some(Number.isNaN)) return null
  const ranges = folders.map((folder) => microjoules(folder, 'max_energy_range_uj'))
  const start = () => {
    const before = sample()
    return () => {
      const used = sample().reduce((sum, after, i) => {
        const delta = after - Number(before[i])
        return sum + (delta < 0 ? delta + Number(ranges[i]) : delta)
      }, 0)
      // A counter that does not move, as in many virtual machines, has measured nothing.
      return { energyJ: used > 0 ? used / 1e6 : null }
    }
  }
  return { start }
}
