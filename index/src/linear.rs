//! Small systems of linear equations.

/// Solves `matrix × x = values` by Cholesky's method, leaving `x` in `values`. The matrix must be positive definite;
/// only its lower triangle is read, and it is overwritten.
pub fn solve(matrix: &mut [f64], values: &mut [f64]) {
    let size = values.len();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for row in 0..size {
        for column in 0..=row {
            let rest = matrix[row * size + column] - dot(&matrix[row * size..][..column], &matrix[column * size..]);
            matrix[row * size + column] =
                if column == row { rest.max(1e-9).sqrt() } else { rest / matrix[column * size + column] };
        }
        values[row] = (values[row] - dot(&matrix[row * size..][..row], values)) / matrix[row * size + row];
    }
    for row in (0..size).rev() {
        let known: f64 = (row + 1..size).map(|later| matrix[later * size + row] * values[later]).sum();
        values[row] = (values[row] - known) / matrix[row * size + row];
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn solves_a_system() {
        let mut values = [14.0, 21.0, 26.0];
        super::solve(&mut [4.0, 2.0, 2.0, 2.0, 5.0, 3.0, 2.0, 3.0, 6.0], &mut values);
        assert!(values.iter().zip([1.0, 2.0, 3.0]).all(|(found, right)| (found - right).abs() < 1e-9), "{values:?}");
    }
}
