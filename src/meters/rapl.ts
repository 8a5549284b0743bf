import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Meter } from './meter.ts'

const read = (folder: string, file: string) => readFileSync(join(folder, file), 'utf8').trim()

function microjoules(folder: string, file: string): number {
  try {
    return Number.parseInt(read(folder, file), 10)
  } catch {
    return Number.NaN
  }
}

function packageCounters(root: string): string[] {
  try {
    // Deeper zones (core, uncore) and psys overlap the packages, so adding them would count energy twice.
    return readdirSync(root)
      .filter((name) => /^intel-rapl:\d+$/.test(name))
      .map((name) => join(root, name))
      .filter((folder) => read(folder, 'name').startsWith('package'))
  } catch {
    return []
  }
}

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
