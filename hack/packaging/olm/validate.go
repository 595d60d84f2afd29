package main

import (
	"errors"

	"github.com/operator-framework/api/pkg/manifests"
	"github.com/operator-framework/api/pkg/validation"
)

// validate runs the operator-framework's validators: its default ones, and OperatorHub's.
func validate(folder string) (warnings []string, err error) {
	bundle, err := manifests.GetBundleFromDir(folder)
	if err != nil {
		return nil, err
	}
	validators := validation.DefaultBundleValidators.WithValidators(
		validation.ObjectValidator,
		validation.OperatorHubV2Validator,
		validation.StandardCapabilitiesValidator,
		validation.StandardCategoriesValidator,
		validation.AlphaDeprecatedAPIsValidator,
		validation.GoodPracticesValidator,
	)
	for _, result := range validators.Validate(bundle.ObjectsToValidate()...) {
		for _, warning := range result.Warnings {
			warnings = append(warnings, warning.Error())
		}
		for _, failure := range result.Errors {
			err = errors.Join(err, failure)
		}
	}
	return warnings, err
}
