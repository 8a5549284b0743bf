import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { watchMachine } from '../../src/meters/machine-load.ts'
import { findCause } from '../../src/verdict/budgets/causes.ts'
import { write } from '../support/files.ts'
import { resultOf, times } from '../support/results.ts'
import { ADDRESS, machine, OURS, RUNNER, SERVER } from './made-up-proc.ts'

/** Reads one second of a made-up machine with two cores. Each process used its `ms` of CPU time in that second. */
function readSecond(processes, { waitedMs = 600, busyMs = 2000, stolenMs = 0, url = ADDRESS, ...more } = {}) {
  const { root, set } = machine({}, more)
  const moveTo = (second) => {
    const entries = Object.entries(processes).filter(([, { ends }]) => !(ends && second === 2))
    set(
      Object.fromEntries(
        entries.map(([pid, { ms = 0, reaps = 0, ...one }]) => [
          pid,
          { ...one, threads: { [pid]: second * ms }, reapedMs: (second - 1) * reaps },
        ]),
      ),
    )
    const [busy, idle, stolen] = [busyMs, 2000 - busyMs - stolenMs, stolenMs].map((ms) => (second * ms) / 10)
    write(join(root, 'stat'), `cpu  ${busy} 0 0 ${idle} 0 0 0 ${stolen} 7 7\ncpu0 1 2 3\n`)
    if (waitedMs !== null)
      write(join(root, 'pressure/cpu'), `some avg10=1.00 total=${second * waitedMs * 1000}\nfull total=0\n`)
  }
  let second = 1
  moveTo(second)
  const end = watchMachine({ root, ownPid: OURS, clock: () => 1000 * second })
  moveTo(++second)
  return end([url])
}

const ollama = (ms) => ({ [SERVER]: { name: 'ollama', socket: 7 }, [RUNNER]: { parent: SERVER, ms } })

describe("the machine's load", () => {
  test('leaves the server, the measuring process and their children out of the other load', () => {
    const ours = { [OURS]: { ms: 100 }, 51: { parent: OURS, ms: 100 } }
    expect(readSecond({ ...ollama(800), ...ours, 300: { ms: 1000 } })).toEqual({ machineWait: 0.6, otherLoad: 0.5 })
  })

  test("has no other load when the server's own threads wait for each other", () => {
    expect(readSecond(ollama(2000), { waitedMs: 990 })).toEqual({ machineWait: 0.99, otherLoad: 0 })
  })

  test('counts a runner that the server unloaded as the server', () => {
    const processes = { [SERVER]: { socket: 7, reaps: 3000 }, [RUNNER]: { parent: SERVER, ms: 1000, ends: true } }
    expect(readSecond(processes).otherLoad).toBe(0)
  })

  test('counts the time that a hypervisor took, and a second Ollama, as other load', () => {
    expect(readSecond(ollama(1000), { busyMs: 1000, stolenMs: 500 }).otherLoad).toBe(0.25)
    expect(readSecond({ ...ollama(1000), 300: { name: 'ollama', ms: 1000 } }).otherLoad).toBe(0.5)
  })

  test.each([
    ['of another user', {}],
    ['in a container', { [SERVER]: { name: 'docker-proxy', socket: 7 } }],
    ['behind a gateway', { [SERVER]: { name: 'python3', socket: 7 } }],
  ])('finds a server %s by its name', (_where, listener) => {
    expect(readSecond({ ...listener, 300: { name: 'llama-server', ms: 1500 } }).otherLoad).toBe(0.25)
  })

  test.each([
    ['without CPU pressure in the kernel', ollama(800), { waitedMs: null }],
    ['for a remote server', ollama(800), { url: 'http://gpu-box.test:11434' }],
    ['if nothing listens, as under a mock', ollama(800), { listening: [] }],
    ['through a tunnel', { [SERVER]: { name: 'ssh', socket: 7, ms: 10 }, 300: { name: 'ollama' } }, {}],
    ['for a server inside the measuring process', { [OURS]: { socket: 7, ms: 800 } }, {}],
  ])('is not read %s', (_when, processes, options) => {
    expect(readSecond(processes, options)).toBeUndefined()
  })
})

describe('the notice busy-machine', () => {
  const noticesOf = (setup, call = {}) => resultOf(times(5, call), { setup }).notices

  test('says whether other programs caused the wait', () => {
    expect(noticesOf({ machineWait: 0.9, otherLoad: 0.704 })).toEqual([
      { code: 'busy-machine', message: expect.stringMatching(/90% of the time.*used 70%.*quiet machine/) },
    ])
    expect(noticesOf({ machineWait: 0.9, otherLoad: 0.01 })[0].message).toContain('more threads than')
  })

  test('is the likeliest cause of a broken time budget, and not of a broken count', () => {
    const result = resultOf(times(5, {}), { setup: { machineWait: 0.9, otherLoad: 0.7 } })
    const causes = ['ttftMs', 'promptTokens'].map((metric) => findCause(result, [{ metric }])?.code)
    expect(causes).toEqual(['busy-machine', undefined])
  })

  test('is not given on a quiet machine, without a reading, or for the fake daemon', () => {
    expect(noticesOf({ machineWait: 0.05, otherLoad: 0.5 })).toEqual([])
    expect(noticesOf({})).toEqual([])
    expect(noticesOf({ machineWait: 0.9, otherLoad: 0.7 }, { exchange: { fake: 'paced' } })).toEqual([])
  })
})
