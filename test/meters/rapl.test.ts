import { join } from 'node:path'
import { expect, test } from 'vitest'
import { raplMeter } from '../../src/meters/rapl.ts'
import { scratch, write } from '../support/files.ts'

function counters(zones) {
  const root = scratch()
  const set = (joules) => {
    for (const [zone, name] of Object.entries(zones)) {
      write(join(root, zone, 'name'), `${name}\n`)
      write(join(root, zone, 'max_energy_range_uj'), '10000000\n')
      write(join(root, zone, 'energy_uj'), `${joules * 1e6}\n`)
    }
  }
  const between = (before, after) => {
    set(before)
    const stop = raplMeter(root).start()
    set(after)
    return stop().energyJ
  }
  return between
}

test('a counter that wraps gives the energy used', () =>
  expect(counters({ 'intel-rapl:0': 'package-0' })(9.5, 0.5)).toBe(1))

test('packages add up, and the zones that overlap them do not', () => {
  const zones = {
    'intel-rapl:0': 'package-0',
    'intel-rapl:1': 'package-1',
    'intel-rapl:0:0': 'core',
    'intel-rapl:2': 'psys',
  }
  expect(counters(zones)(1, 3)).toBe(4)
})

test('a counter that is absent or stands still measures nothing', () => {
  expect(raplMeter(scratch())).toBeNull()
  expect(counters({ 'intel-rapl:0': 'package-0' })(2, 2)).toBeNull()
})
