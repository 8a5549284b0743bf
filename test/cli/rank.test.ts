import { expect, test } from 'vitest'
import { readVariants } from '../../src/cli/flags.ts'
import { read, unusedPath } from '../support/files.ts'
import { cli } from '../support/process.ts'
import { mockOllama } from '../support/servers.ts'

test('--variant takes several options, names with colons, and values with commas', () => {
  expect(readVariants(['m:7b:model=m:7b,max-tokens=9', 'b:system=Hi, you,x=1', 'b:seed=1', 'as it is'])).toEqual({
    'm:7b': { model: 'm:7b', maxTokens: 9 },
    b: { system: 'Hi, you,x=1', seed: 1 },
    'as it is': {},
  })
  expect(() => readVariants(['model=a'])).toThrow('--variant takes NAME:option=value')
})

test('rank names the winner, whose files report the same, and fails only without one', async () => {
  const { url } = await mockOllama({ phases: ({ model }) => ({ tokPerSec: model === 'demo' ? 50 : 40 }) })
  const rank = (...flags) =>
    cli(['rank', '--url', url, '--variant', 'L:model=large', '--variant', 'S:model=demo', ...flags])
  const [html, json, recording] = [unusedPath(), unusedPath(), unusedPath()]
  const winner = 'S is the fastest at every context length. L is 20% slower.'
  const files = ['--html', html, '--json', json, '--source', 'record', '--recording', recording]
  expect(await rank('--vary', 'contextLength=2048,8192', ...files)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(winner),
  })
  expect(read(html)).toContain(`>${winner}</h1>`)
  expect((await cli(['report', json, recording])).stdout.split(winner)).toHaveLength(3)

  const unmet = await rank('--budget', 'tokPerSec.median>=60')
  expect(unmet).toMatchObject({ code: 1, stdout: expect.stringContaining('no variant meets the budget') })
})
