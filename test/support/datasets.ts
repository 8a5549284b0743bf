import { readDataset } from '../../src/datasets/dataset.ts'
import { readTrace } from '../../src/datasets/trace.ts'
import { scratchFile } from './files.ts'

export const jsonLines = (...items) => items.map((item) => `${JSON.stringify(item)}\n`).join('')

/** The file's name says nothing of its format. */
export const datasetOf = (content, options = {}) => readDataset(scratchFile(content, 'data'), options)
export const traceOf = (content, options = {}) => readTrace(scratchFile(content, 'data'), options)

export const withoutFolder = (message) => message.replace(/\S*budget-test-\w+[\\/]/g, '')

/** The message of the error that a reading ends in. */
export const refusal = (reading) =>
  reading.then(
    () => 'It was read.',
    (error) => (error.name === 'InferenceBudgetError' ? withoutFolder(error.message) : Promise.reject(error)),
  )
