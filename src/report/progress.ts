import { formatDuration } from '../result/format.ts'
import type { Progress, ProgressListener } from '../result/progress.ts'
import { now } from '../support/clock.ts'
import { env } from '../support/env.ts'
import { clip, plain } from '../support/text.ts'

const BAR_WIDTH = 16

export function progressText({ phase, done, total, remainingMs }: Progress, bar: boolean): string {
  if (phase === 'waiting') return 'waiting for another measurement of this server'
  if (phase === 'warm-up') return 'warming up'
  const filled = Math.round((BAR_WIDTH * done) / Math.max(1, total))
  const drawn = bar ? `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} ` : ''
  return `${drawn}${done}/${total}${remainingMs === null ? '' : `, about ${formatDuration(remainingMs)} left`}`
}

const INTERVAL_MS = { bar: 3000, lines: 15_000 }

/**
 * Prints progress as an occasional new line, for output that cannot be redrawn, such as a test runner's or a CI log.
 */
export function progressPrinter(style: 'bar' | 'lines', title: string): (progress: Progress) => void {
  let lastMs = now()
  return (progress) => {
    if (progress.phase !== 'waiting' && (now() - lastMs < INTERVAL_MS[style] || progress.done === progress.total))
      return
    lastMs = now()
    process.stderr.write(`  ${progressText(progress, style === 'bar')} · ${plain(clip(title, 34))}\n`)
  }
}

/** Under a test runner, progress is printed only if INFERENCE_BUDGET_PROGRESS asks for it. */
export function chosenProgressPrinter(title: string): ProgressListener | undefined {
  const style = env('INFERENCE_BUDGET_PROGRESS')
  return style === 'bar' || style === 'lines' ? progressPrinter(style, title) : undefined
}
