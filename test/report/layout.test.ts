import { expect, test } from 'vitest'
import { itemLines } from '../../src/report/terminal/layout.ts'

test('the text beside a label that is wider than its column stays aligned with itself', () => {
  const lines = itemLines([{ label: 'anthropic/claude-sonnet-4.6', text: 'word '.repeat(15) }], 80)
  expect(lines.map((line) => line.indexOf('word'))).toEqual([32, 32])
})
