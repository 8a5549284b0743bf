// The example workflow's reporting step, run by bash against a stand-in for `gh`.

import { chmodSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { expect, test } from 'vitest'
import { markdownDiff } from '../../src/report/diff.ts'
import { read, root, scratch, write } from '../support/files.ts'
import { run } from '../support/process.ts'

const SCRIPT = /name: Report the changes.*?run: \|\n(.*?)\n\n {2}#/s.exec(
  read(join(root, 'examples/github-workflow.yml')),
)[1]

const GH = `#!/bin/sh
if [ "$2" = --paginate ]; then printf '%s' "$COMMENT_IDS"; else echo "$4 $5" >> writes; fi
`

const GROWN = { test: 'bot', before: { bytes: 1 }, after: { bytes: 2 }, growth: 1, isOverLimit: false, changes: [] }

test.skipIf(process.platform === 'win32').each([
  ['a change gets a comment', [GROWN], '', true, 'POST repos/o/r/issues/7/comments\n'],
  ['a later push updates that comment', [GROWN], '41\n42', true, 'PATCH repos/o/r/issues/comments/41\n'],
  ['no change gets no comment', [], '', true, ''],
  ['a change that was taken back updates the comment', [], '41', true, 'PATCH repos/o/r/issues/comments/41\n'],
  ['a fork gets only the job summary', [GROWN], '', false, ''],
])('%s', async (_, tests, ids, mayComment, writes) => {
  const folder = scratch()
  const [summary, written] = ['summary.md', 'writes'].map((name) => write(join(folder, name), ''))
  const report = markdownDiff({ base: 'main', tests, prices: 'list prices' })
  write(join(folder, 'diff.md'), report)
  chmodSync(write(join(folder, 'bin/gh'), GH), 0o755)
  const env = {
    PATH: `${join(folder, 'bin')}${delimiter}${process.env.PATH}`,
    RUNNER_TEMP: folder,
    GITHUB_STEP_SUMMARY: summary,
    GITHUB_REPOSITORY: 'o/r',
    PULL_REQUEST: '7',
    MAY_COMMENT: String(mayComment),
    COMMENT_IDS: ids,
  }
  expect(await run('bash', ['-e', '-c', SCRIPT], { env })).toMatchObject({ code: 0, output: '' })
  expect([read(written), read(summary)]).toEqual([writes, tests.length > 0 ? report : ''])
  if (writes) expect(read(join(folder, 'comment.md'))).toBe(`<!-- inference-budget diff -->\n\n${report}`)
})
