// How far each client's times are from those of a server that knows when it wrote.
import { CLIENTS } from './clients.ts'
import { installedPeers, runPeer } from './peers.ts'
import { machine, median, startServer, table, verdict } from './support.ts'

const ROUNDS = 3
const RUNS = { 1: 15, 64: 256, 256: 1024, 1000: 3000 }
const MOST_RATIO = { 1: 1.5, 256: 1.5, 1000: 3 }
const STREAMS = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1, 64, 256, 1000]

machine()
const server = await startServer({ ttftMs: 100, gapMs: 20, tokens: 32, tailMs: 200 })
const errors = new Map()
const errorsOf = (name, streams) => {
  if (!errors.has(name)) errors.set(name, {})
  errors.get(name)[streams] ??= { ttft: [], gap: [], rate: [], ttftByRound: [] }
  return errors.get(name)[streams]
}
const span = (times) => times.at(-1) - times[0]

for (const streams of STREAMS) {
  // The clients take turns, so that a slow spell of the machine hits them all.
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, client] of Object.entries(CLIENTS)) {
      const calls = await client(server, streams, RUNS[streams])
      const truths = new Map((await server.truths()).map(({ id, writes }) => [id, writes]))
      const { ttft, gap, rate, ttftByRound } = errorsOf(name, streams)
      for (const { id, times } of calls) {
        const writes = truths.get(id)
        ttft.push(Math.abs(times[0] - writes[0]))
        rate.push(Math.abs(span(writes) / span(times) - 1))
        for (let i = 1; i < times.length; i++) gap.push(Math.abs(times[i] - times[i - 1] - (writes[i] - writes[i - 1])))
      }
      ttftByRound.push(median(ttft.slice(-calls.length)))
    }
  }
  for (const [name, peer] of installedPeers) {
    const reported = await runPeer(peer, server, streams, RUNS[streams] * (streams === 1 ? ROUNDS : 1)).catch((error) =>
      console.error(`${name} failed: ${`${error.message}${error.stdout ?? ''}`.slice(-2000)}`),
    )
    const truths = (await server.truths()).sort((a, b) => a.id - b.id)
    // A peer's output does not say which call is which, so its median is held against that of the same calls' truths.
    if (reported)
      errorsOf(name, streams).ttft.push(
        Math.abs(median(reported) - median(truths.slice(-reported.length).map(({ writes }) => writes[0]))),
      )
  }
}
await server.stop()

const typical = (name, streams, kind) => median(errorsOf(name, streams)[kind])
for (const [kind, title, format] of [
  ['ttft', 'Median TTFT error, ms', (ms) => ms.toFixed(2)],
  ['gap', 'Median error of a gap, ms', (ms) => ms.toFixed(3)],
  ['rate', 'Median error of the rate', (share) => `${(share * 100).toFixed(3)}%`],
]) {
  const names = kind === 'ttft' ? [...errors.keys()] : Object.keys(CLIENTS)
  table(title, [
    ['streams', ...STREAMS],
    ...names.map((name) => [name, ...STREAMS.map((streams) => format(typical(name, streams, kind)))]),
  ])
}

const ours = (streams, kind = 'ttft') => typical('inference-budget', streams, kind)
const others = [...errors.keys()].filter((name) => !['raw socket', 'inference-budget'].includes(name))
table('Targets', [
  [
    'streams',
    "TTFT error over the raw socket's: median (each round)",
    'at most 1.5 at 1 and 256 streams, 2 at 64, 3 at 1,000',
    "below every other client's",
    'rate error under 0.5%',
  ],
  ...STREAMS.map((streams) => {
    const floors = errorsOf('raw socket', streams).ttftByRound
    const ratios = errorsOf('inference-budget', streams).ttftByRound.map((ms, round) => ms / floors[round])
    const ratio = median(ratios)
    return [
      streams,
      `${ratio.toFixed(2)} (${ratios.map((one) => one.toFixed(2)).join(', ')})`,
      verdict(ratio <= (MOST_RATIO[streams] ?? 2)),
      verdict(others.every((name) => ours(streams) < typical(name, streams, 'ttft'))),
      verdict(ours(streams, 'rate') < 0.005),
    ]
  }),
])
