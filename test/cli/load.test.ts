import { expect, test } from 'vitest'
import { jsonLines } from '../support/datasets.ts'
import { read, readJson, scratchFile, unusedPath } from '../support/files.ts'
import { cli } from '../support/process.ts'
import { oneLine, times } from '../support/results.ts'
import { mockOllama } from '../support/servers.ts'

const on = ({ url }, command, ...flags) => cli([command, '--url', url, '--model', 'demo', ...flags])
const rows = () =>
  scratchFile(
    jsonLines(...times(12, (i) => ({ prompt: `Row ${i}`, category: i % 2 ? '=odd|' : 'even' }))),
    'rows.jsonl',
  )

test('a dataset is in every report, by tag, and in the test to paste', async () => {
  const [markdown, csv] = [unusedPath('a.md'), unusedPath('a.csv')]
  const { code, stdout } = await on(
    await mockOllama(),
    'run',
    '--dataset',
    rows(),
    '--limit',
    '6',
    '--markdown',
    markdown,
    '--csv',
    csv,
  )
  expect(code).toBe(0)
  expect(stdout).toMatch(/medians by tag.*\n.*even +3 .*\n.*=odd\| +3 /)
  expect(stdout).toMatch(/import \{ benchmark, dataset \}.*workload: dataset\(".*rows.jsonl", \{"limit":6\}\)/s)
  expect(read(markdown)).toContain('odd\\|')
  expect(read(csv).split('\n')[2]).toContain(",2,'=odd|,")
})

test('a file of rows in --prompt is one prompt, with a hint', async () => {
  const { code, stderr } = await on(await mockOllama(), 'run', '--prompt', `@${rows()}`)
  expect([code, stderr]).toEqual([0, expect.stringContaining('For a call for each row, use --dataset')])
})

test('a sweep of the input tokens shows what was got, and plots it', async () => {
  const html = unusedPath('a.html')
  const server = await mockOllama({ phases: ({ prompt }) => ({ promptTokens: prompt.split(' ').length }) })
  const { stdout } = await on(server, 'sweep', '--vary', 'inputTokens=100,400', '--output-tokens', '40', '--html', html)
  expect(stdout).toMatch(/inputTokens +got +prompt tok\/s.*\n100 +100 +1000 .*\n400 +400 +4000 /)
  expect(read(html)).toContain('prompt tok/s by inputTokens')
})

test('a sweep that is too short to certify its rate fails', async () => {
  const flags = ['--vary', 'rate=100', '--runs', '5', '--budget', 'ttftMs.p95<=1h']
  const { code, stdout } = await on(await mockOllama(), 'sweep', ...flags)
  expect([code, oneLine(stdout)]).toEqual([1, expect.stringMatching(/too short .*No rate meets the budget/)])
})

test('capacity holds every budget flag', async () => {
  const budgets = ['totals.costUsd<=25', 'totals.costUsd<=99'].flatMap((limit) => ['--budget', limit])
  const flags = ['--concurrency', '4,8', '--price', '{"input":0,"output":25000}', ...budgets]
  const { code, stdout } = await on(await mockOllama(), 'capacity', ...flags)
  expect([code, oneLine(stdout)]).toEqual([0, expect.stringContaining('concurrency that meets the budget is 6.')])
})

test('shards in processes of their own are merged, and a missing one is refused', async () => {
  const [server, path, all] = [await mockOllama(), rows(), unusedPath()]
  const files = times(3, () => unusedPath())
  await Promise.all(
    files.map((file, i) =>
      on(server, 'run', '--dataset', path, '--rate', '20', '--shard', `${i + 1}/3`, '--json', file),
    ),
  )
  const merged = await cli(['merge', ...files, '--json', all, '--budget', 'tokPerSec.median>=51'])
  expect([merged.code, merged.stdout]).toEqual([1, expect.stringContaining('merged from 3 shards')])
  expect(
    readJson(all)
      .samples.map(({ row }) => row)
      .sort((a, b) => a - b),
  ).toEqual(times(12, (i) => i + 1))
  expect(await cli(['merge', files[0], files[2]])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('2/3 is missing'),
  })
})

test('two saved results are compared as unpaired', async () => {
  const [before, after] = await Promise.all(
    [50, 40].map(async (tokPerSec) => {
      const file = unusedPath()
      await on(await mockOllama({ phases: () => ({ tokPerSec }) }), 'run', '--runs', '12', '--json', file)
      return file
    }),
  )
  const { code, stdout } = await cli(['compare', before, after, '--metrics', 'tokPerSec'])
  expect([code, stdout]).toEqual([1, expect.stringContaining('regressed, UNPAIRED, on 12 runs of each')])
  expect((await cli(['compare', before, after, '--model', 'm'])).stderr).toContain('--model would change nothing')
})

test.each([
  [['--limit', '3'], '--limit goes with --dataset or --trace'],
  [['--dataset', 'a', '--speed', '2'], '--speed goes with --trace'],
  [['--dataset', 'a', '--input-tokens', '9'], 'not both'],
])('%j is refused', async (flags, message) => {
  expect(await cli(['run', '--fake', ...flags])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) })
})
