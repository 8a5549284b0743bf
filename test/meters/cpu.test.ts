import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { describe, expect, onTestFinished, test } from 'vitest'
import { cpuMeter } from '../../src/meters/cpu.ts'
import { INIT, machine, OURS, RUNNER, SERVER } from './made-up-proc.ts'

const CALL = { startMs: 0, endMs: 100 }

describe('the server', () => {
  const server = { [SERVER]: { socket: 7 } }

  test.each([
    ['127.0.0.1', 'tcp', '0100007F'],
    ['127.0.0.1', 'tcp', '00000000'],
    ['127.0.0.1', 'tcp6', '0'.repeat(32)],
    ['127.0.0.1', 'tcp6', '0000000000000000FFFF00000100007F'],
    ['localhost', 'tcp6', '00000000000000000000000001000000'],
    ['[::1]', 'tcp6', '00000000000000000000000001000000'],
  ])('at %s is found in %s under %s', (host, table, address) => {
    const { find } = machine(server, { listening: [[table, address, 7]] })
    expect(find({ url: `http://${host}:11434` }).meter.pid).toBe(SERVER)
  })

  test('is not the listener at another address, nor the end of a connection', () => {
    const listening = [
      ['tcp', '0200007F', 5],
      ['tcp', '0100007F', 6, '01'],
      ['tcp', '0100007F', 7],
    ]
    expect(machine({ 98: { socket: 5 }, 99: { socket: 6 }, ...server }, { listening }).find().meter.pid).toBe(SERVER)
  })

  test('is the parent of the workers that share its socket, and not the init system that opened it', () => {
    const { find } = machine({ [INIT]: { parent: 0, socket: 7 }, 99: { parent: SERVER, socket: 7 }, ...server })
    expect(find().meter.pid).toBe(SERVER)
  })

  test('is the given pid, wherever the address leads', () => {
    expect(machine({ [RUNNER]: {} }).find({ url: 'http://172.17.0.2', pid: RUNNER }).meter.pid).toBe(RUNNER)
  })

  test.each([
    ['only on Linux, and this is darwin', server, {}, { platform: 'darwin' }],
    ['gpu.example is not a loopback address', server, { url: 'http://gpu.example:11434' }],
    ['no process here listens on port 80,', server, { url: 'http://127.0.0.1' }],
    ["another user's process", { [SERVER]: {} }],
    ["is a container's, and docker-proxy only forwards", { [SERVER]: { name: 'docker-proxy', socket: 7 } }],
    ['belongs to ssh, a proxy', { [SERVER]: { name: 'ssh', socket: 7 } }],
    ['belongs to litellm, a proxy', { [SERVER]: { name: 'litellm', socket: 7 } }],
    ['processes 100 and 200 listen', { ...server, [RUNNER]: { socket: 7 } }],
    ['there is no process 999', server, { pid: 999 }],
    ['runs in the process that measures it', { [OURS]: { socket: 7 } }],
    ['process 1 started the one that measures', server, { pid: INIT }],
  ])('has no meter, with the reason: %s', (reason, processes, target = {}, system = {}) => {
    expect(machine(processes).find(target, system)).toEqual({ meter: null, reason: expect.stringContaining(reason) })
  })
})

describe('a reading', () => {
  function read(before, after, options) {
    const { set, find } = machine(before, options)
    const { meter } = find({ pid: SERVER })
    const stop = meter.start()
    set(after)
    return stop(CALL).serverCpuMs ?? meter.reason
  }
  const own = (threads, more) => ({ [SERVER]: { threads, ...more } })
  const child = (ms, more) => ({ [RUNNER]: { parent: SERVER, threads: { 200: ms }, ...more } })
  const idle = own({ 100: 0, 101: 0 })

  test.each([true, false])('adds all descendants exactly, and no stranger (lists of children: %s)', (childLists) => {
    const tree = (ms) => ({
      ...own({ 100: ms, 101: 2 * ms }),
      ...child(4 * ms),
      300: { parent: RUNNER, threads: { 300: 8 * ms } },
      400: { threads: { 400: 16 * ms } },
    })
    expect(read(tree(100), tree(101.5), { childLists })).toBe(22.5)
  })

  test.each([
    ['a thread that starts', own({ 100: 500 }), own({ 100: 501, 101: 32.5 }), 33.5],
    ['a thread that ends', own({ 100: 500, 101: 300 }), own({ 100: 510 }, { endedMs: 310 }), 20],
    ['a thread that starts and ends', own({ 100: 500 }), own({ 100: 510 }, { endedMs: 70 }), 80],
    [
      'a kernel without clocks for threads',
      own({ 100: 500 }, { coarse: true }),
      own({ 100: 512 }, { coarse: true }),
      10,
    ],
    ['a child that starts', idle, { ...idle, ...child(42.5) }, 42.5],
    ['a child that ends', { ...idle, ...child(900, { reapedMs: 50 }) }, own({ 100: 0 }, { reapedMs: 990 }), 40],
    ['a child that starts and ends', own({ 100: 0 }, { reapedMs: 100 }), own({ 100: 1 }, { reapedMs: 160 }), 61],
    ['a child that leaves the tree', { ...idle, ...child(900) }, { ...idle, ...child(930, { parent: INIT }) }, 30],
    [
      "a child that takes an earlier one's pid",
      { ...idle, ...child(900) },
      { ...own({ 100: 0 }, { reapedMs: 910 }), ...child(25, { born: 10 }) },
      35,
    ],
  ])('holds with %s', (_kind, before, after, ms) => expect(read(before, after)).toBe(ms))

  test.each([
    ["the server's process, 100, has ended", idle, {}],
    ["the server's process, 100, has ended", idle, own({ 100: 80 }, { born: 10 })],
    ['its CPU time went with it', { ...idle, ...child(900) }, own({ 100: 80 })],
    ['process 100 (a (b) c) was all but idle', idle, own({ 100: 2, 101: 0 })],
  ])('is null, with the reason: %s', (reason, before, after) => expect(read(before, after)).toContain(reason))

  test('of a server that has been seen to compute stands, however little it is', () => {
    const { set, find } = machine(own({ 100: 0 }))
    const { meter } = find({ pid: SERVER })
    const readings = [2, 82, 84].map((ms) => {
      const stop = meter.start()
      set(own({ 100: ms }))
      return stop(CALL).serverCpuMs
    })
    expect(readings).toEqual([null, 80, 2])
  })
})

test.runIf(process.platform === 'linux')(
  'a real server is found, with the work of a child that came and went',
  async () => {
    // The child stops by its own CPU clock, so the machine's speed does not matter.
    const work = 'for (let used; (used = process.cpuUsage()).user + used.system < 200_000; );'
    const program = `require('node:http').createServer((_, response) => {
      require('node:child_process').execFileSync(process.execPath, ['-e', '${work}'])
      response.end()
    }).listen(0, '127.0.0.1', function () { console.log(String(this.address().port)) })`
    const server = spawn(process.execPath, ['-e', program])
    onTestFinished(() => server.kill())
    const url = `http://127.0.0.1:${Number(await once(server.stdout, 'data'))}`
    const { meter } = cpuMeter({ url })
    const stop = meter.start()
    await fetch(url)
    expect(meter.pid).toBe(server.pid)
    expect(stop(CALL).serverCpuMs).toBeGreaterThanOrEqual(180)
  },
)
