schema_version: 2
name: loan_payment
version: 1.0.0
title: Loan payment calculator
description: |
  Works out the monthly payment and total interest on a fixed-rate mortgage, car loan or personal loan.
  Use it to see what borrowing will cost. Not for applying for a loan or checking a credit score.
examples:
  - monthly payment on a 300k mortgage at 6% over 30 years
  - how much interest will I pay on my car loan?
  - 房贷一百万，二十年等额本息，月供多少
distinct_from: {savings_growth: "That is for money you put away; this is for money you borrow."}
entry: {type: local, module: loan_payment, function: run}
parameters:
  type: object
  properties:
    principal: {type: number, exclusiveMinimum: 0, description: The amount borrowed}
    annual_rate: {type: number, minimum: 0, maximum: 100, description: Percent a year}
    months: {type: integer, minimum: 1, maximum: 1200, description: The length of the loan}
  required: [principal, annual_rate, months]
tags: [finance]
maintainer: team-finance
idempotent: true
read_only: true
